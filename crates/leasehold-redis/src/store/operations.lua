-- KEYS after the hash: the name's keys in order, the slot's floor, which outlives pruning, and the
-- slot's indexes of the state that the name leaves and the one that it enters.
-- ARGV after the fence: the operation and its arguments.

local keys, floor, old_index, new_index = KEYS[2], KEYS[3], KEYS[4], KEYS[5]
local operation = ARGV[4]

local function head(status)
  local fields = call('HMGET', record, 'head', 'receipts')
  return { status, tonumber(fields[1]), fields[2] or '' }
end

local function claim()
  local first_head = false
  if not mark[1] then
    local pruned = call('HMGET', floor, 'token', 'head')
    writer, first_head = tonumber(pruned[1] or 0), pruned[2] or 0
  end
  if not passes() then
    if token <= writer or (mode == 'w' and token <= reader) then
      return refusal()
    end
    local fields = { 'claimed_at', 0, 'writer', writer, 'reader', token }
    if mode == 'w' then
      fields = { 'claimed_at', 0, 'writer', token, 'owner', owner }
    end
    local time = call('TIME')
    fields[2] = time[1] * 1000 + math.floor(time[2] / 1000)
    if first_head then
      fields[7], fields[8] = 'head', first_head
    end
    call('HSET', record, unpack(fields))
  end
  return head('ok')
end

local function get(key)
  local found = call('HMGET', record, 'n:' .. key, 'v:' .. key)
  return found[1] and { 'ok', tonumber(found[1]), found[2] } or { 'ok' }
end

-- A script that fails keeps its earlier writes, so whatever could fail is tried first.
local function check_writable()
  call('ZCARD', keys)
  if new_index then
    call('ZCARD', old_index)
    call('ZCARD', new_index)
  end
  require_commands({
    { 'HSET', record, '', '' }, { 'HDEL', record, '' }, { 'ZADD', keys, 0, '' }, { 'ZREM', keys, '' },
    new_index and { 'ZADD', new_index, 0, '' },
  })
end

-- After its named arguments come triples: "?" key version ("" for absent), "+" key value, "-" key "".
local function write(name, follows, receipts, state)
  local current = head('moved')
  if current[2] ~= tonumber(follows) then
    return current
  end
  for i = 9, #ARGV, 3 do
    if ARGV[i] == '?' and (call('HGET', record, 'n:' .. ARGV[i + 1]) or '') ~= ARGV[i + 2] then
      return { 'conflict' }
    end
  end
  check_writable()
  local version = string.format('%d', current[2] + 1)
  call('HSET', record, 'head', version, 'receipts', receipts)
  for i = 9, #ARGV, 3 do
    local key = ARGV[i + 1]
    if ARGV[i] == '+' then
      call('HSET', record, 'v:' .. key, ARGV[i + 2], 'n:' .. key, version)
      call('ZADD', keys, 0, key)
    elseif ARGV[i] == '-' then
      call('HDEL', record, 'v:' .. key, 'n:' .. key)
      call('ZREM', keys, key)
    end
  end
  if state ~= '' then
    call('ZREM', old_index, name)
    call('ZADD', new_index, 0, name)
    call('HSET', record, 'state', state)
  end
  return { 'ok', tonumber(version) }
end

local function prune(name, state)
  if (call('HGET', record, 'state') or '') ~= state then
    return { 'conflict' }
  end
  require_commands({ { 'UNLINK', record }, { 'ZREM', old_index, '' } })
  local pruned = call('HMGET', floor, 'token', 'head')
  local last_head = math.max(tonumber(pruned[2] or 0), head('ok')[2])
  call('HSET', floor, 'token', math.max(tonumber(pruned[1] or 0), token), 'head', last_head)
  call('ZREM', old_index, name)
  call('UNLINK', record, keys)
  return { 'ok' }
end

if operation == 'claim' then
  return claim()
elseif not passes() then
  return refusal()
elseif operation == 'head' then
  return head('ok')
elseif operation == 'state' then
  return { 'ok', call('HGET', record, 'state') or '' }
elseif operation == 'get' then
  return get(ARGV[5])
elseif operation == 'keys' then
  return { 'ok', call('ZRANGEBYLEX', keys, ARGV[5], ARGV[6], 'LIMIT', 0, ARGV[7]) }
elseif operation == 'write' then
  return write(ARGV[5], ARGV[6], ARGV[7], ARGV[8])
end
return prune(ARGV[5], ARGV[6])
