-- KEYS after the hash: the name's keys in order, the slot's prune floor, and the slot's indexes
-- of the state that the name leaves and the one that it enters.
-- ARGV after the fence: the operation and its arguments.

local keys, prune_floor, old_index, new_index = KEYS[2], KEYS[3], KEYS[4], KEYS[5]
local operation = ARGV[4]

local function head(status)
  local fields = call('HMGET', record, 'head', 'receipts')
  return { status, tonumber(fields[1]), fields[2] or '' }
end

local function claim()
  local first_head = false
  if not mark[1] then
    local pruned = call('HMGET', prune_floor, 'token', 'head')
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

-- Gives the head, then a version and a value for each of the first keys. Version 0 is none.
local function get(enough_bytes)
  local values, bytes = {}, 0
  for i = 6, #ARGV do
    local found = call('HMGET', record, 'n:' .. ARGV[i], 'v:' .. ARGV[i])
    values[i - 5] = { tonumber(found[1] or 0), found[2] or '' }
    bytes = bytes + #values[i - 5][2]
    if bytes >= enough_bytes then
      break
    end
  end
  return { 'ok', tonumber(call('HGET', record, 'head')) or false, values }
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

-- Versions are drawn from the name's head, so a write in a lane moves it too. The newest receipt
-- takes its version from the head: that is written into it, and a blank receipt becomes the newest.
local function pin_newest_receipt(version, receipts)
  local blank = string.rep('\0', 16)
  if #receipts < 40 or receipts:sub(-24, -9) == blank then
    return receipts
  end
  local kept = { receipts:sub(1, 16) }
  for at = 17, #receipts - 24, 24 do
    if receipts:sub(at, at + 15) ~= blank then
      kept[#kept + 1] = receipts:sub(at, at + 23)
    end
  end
  return table.concat(kept) .. receipts:sub(-24, -9) .. struct.pack('>I8', version) .. string.rep('\0', 24)
end

local function has_state(state)
  return (call('HGET', record, 'state') or '') == state
end

-- A lane is a value that is not listed among the keys; "" is the name's own head. After the named
-- arguments come triples: "?" key version ("" for absent), "+" key value, "-" key "".
local function write(name, lane, follows, receipts, old_state, state)
  local own = head('moved')
  local current = own
  if lane ~= '' then
    local fields = call('HMGET', record, 'n:' .. lane, 'v:' .. lane)
    current = { 'moved', tonumber(fields[1] or 0), fields[2] or '' }
  end
  if current[2] ~= tonumber(follows) then
    return current
  end
  for i = 11, #ARGV, 3 do
    if ARGV[i] == '?' and (call('HGET', record, 'n:' .. ARGV[i + 1]) or '') ~= ARGV[i + 2] then
      return { 'conflict' }
    end
  end
  if state ~= '' and not has_state(old_state) then
    return { 'raced' }
  end
  check_writable()
  local version = string.format('%d', own[2] + 1)
  if lane == '' then
    call('HSET', record, 'head', version, 'receipts', receipts)
  else
    call('HSET', record, 'head', version, 'receipts', pin_newest_receipt(own[2], own[3]),
      'n:' .. lane, version, 'v:' .. lane, receipts)
  end
  for i = 11, #ARGV, 3 do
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
  if not has_state(state) then
    return { 'raced' }
  end
  require_commands({ { 'UNLINK', record }, { 'ZREM', old_index, '' } })
  local pruned = call('HMGET', prune_floor, 'token', 'head')
  local last_head = math.max(tonumber(pruned[2] or 0), head('ok')[2])
  call('HSET', prune_floor, 'token', math.max(tonumber(pruned[1] or 0), writer, reader), 'head', last_head)
  call('ZREM', old_index, name)
  call('UNLINK', record, keys)
  return { 'ok' }
end

local function remove(name, state, seen_writer, seen_owner, seen_reader, only_if_empty)
  local is_as_seen = mark[1] and writer == tonumber(seen_writer) and (mark[2] or '') == seen_owner
    and reader == tonumber(seen_reader)
  if not is_as_seen or (only_if_empty == '1' and call('ZCARD', keys) > 0) then
    return { 'conflict' }
  end
  return prune(name, state)
end

local function run()
  if operation == 'claim' then
    return claim()
  elseif not passes() then
    return refusal()
  elseif operation == 'head' then
    return head('ok')
  elseif operation == 'mark' then
    return mark[1] and { 'ok', writer, mark[2], reader } or { 'ok' }
  elseif operation == 'state' then
    return { 'ok', call('HGET', record, 'state') or '' }
  elseif operation == 'get' then
    return get(tonumber(ARGV[5]))
  elseif operation == 'keys' then
    return { 'ok', call('ZRANGEBYLEX', keys, ARGV[5], ARGV[6], 'LIMIT', 0, ARGV[7]) }
  elseif operation == 'write' then
    return write(unpack(ARGV, 5, 10))
  elseif operation == 'remove' then
    return remove(unpack(ARGV, 5, 10))
  end
  return prune(ARGV[5], ARGV[6])
end

-- The test for a replica counts as a write, after which Redis lets a script pass maxmemory. So what
-- adds data runs before it, and a prune after it.
local reply = (operation == 'claim' or operation == 'write') and run()
if is_replica('HDEL', record) then
  return replica_refusal()
end
return reply or run()
