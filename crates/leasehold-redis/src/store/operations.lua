-- The operations on one name, in full. Gives the function that runs one.

-- The name's keys in order; the slot's prune floor; and the slot's indexes of the state that the name
-- leaves and the one that it enters. Then the namespace's agenda.
local keys, prune_floor, old_index, new_index, agenda
local is_permitted

local function head(status)
  return { status, tonumber(mark[4]), mark[5] or '' }
end

-- A version and a value. Version 0 is none.
local function read_value(key)
  local found = call('HMGET', record, 'n:' .. key, 'v:' .. key)
  room = room - #(found[2] or '')
  return tonumber(found[1] or 0), found[2] or ''
end

local function claim(key)
  if not mark[1] then
    local pruned = call('HMGET', prune_floor, 'token', 'head')
    writer, mark[4] = tonumber(pruned[1] or 0), pruned[2] or 0
  end
  if not passes() then
    if token <= writer or (mode == 'w' and token <= reader) then
      return refusal()
    end
    local own = ARGV[first - 2]
    local fields = mode == 'w' and { 'claimed_at', now_ms(), 'writer', own, 'owner', owner }
      or { 'claimed_at', now_ms(), 'writer', writer, 'reader', own }
    if not mark[1] then
      fields[7], fields[8] = 'head', mark[4]
    end
    call('HSET', record, unpack(fields))
    has_written = true
  end
  if key and room > 0 then
    return claimed(mark[4], mark[5], read_value(key))
  end
  return head('ok')
end

-- Gives the head, then a version and a value for each of the first keys. Version 0 is none.
local function get()
  if room <= 0 then
    return { 'later' }
  end
  local values = {}
  for i = first, last do
    values[#values + 1] = { read_value(ARGV[i]) }
    if room <= 0 then
      break
    end
  end
  return { 'ok', tonumber(mark[4]) or false, values }
end

-- A script that fails keeps its earlier writes, so whatever could fail is tried first.
local function check_writable()
  call('ZCARD', keys)
  if new_index then
    call('ZCARD', old_index)
    call('ZCARD', new_index)
  end
  if new_index or not is_permitted then
    require_commands({
      { 'HSET', record, '', '' }, { 'HDEL', record, '' }, { 'ZADD', keys, 0, '' }, { 'ZREM', keys, '' },
      new_index and { 'ZADD', new_index, 0, '' },
    })
    is_permitted = true
  end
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

-- A batch is the triples from `start` on: "?" key version ("" for absent), "+" key value, "-" key "",
-- and for the agenda "a" entry "" and "d" entry "".
local function conditions_hold(start)
  for i = start, last, 3 do
    if ARGV[i] == '?' and (call('HGET', record, 'n:' .. ARGV[i + 1]) or '') ~= ARGV[i + 2] then
      return false
    elseif ARGV[i] == 'a' or ARGV[i] == 'd' then
      -- Like `check_writable`.
      call('ZCARD', agenda)
    end
  end
  return true
end

local function apply(start, version)
  for i = start, last, 3 do
    local key = ARGV[i + 1]
    if ARGV[i] == '+' then
      call('HSET', record, 'v:' .. key, ARGV[i + 2], 'n:' .. key, version)
      call('ZADD', keys, '0', key)
    elseif ARGV[i] == '-' then
      call('HDEL', record, 'v:' .. key, 'n:' .. key)
      call('ZREM', keys, key)
    elseif ARGV[i] == 'a' then
      call('ZADD', agenda, '0', key)
    elseif ARGV[i] == 'd' then
      call('ZREM', agenda, key)
    end
  end
end

-- It leaves the head alone, so its version follows those of its own keys.
local function post()
  if not conditions_hold(first) then
    return { 'conflict' }
  end
  check_writable()
  local highest = tonumber(mark[4]) or 0
  for i = first, last, 3 do
    if ARGV[i] == '+' then
      highest = math.max(highest, tonumber(call('HGET', record, 'n:' .. ARGV[i + 1]) or 0))
    end
  end
  apply(first, string.format('%d', highest + 1))
  has_written = true
  return { 'ok' }
end

-- A lane is a value that is not listed among the keys; "" is the name's own head. After the named
-- arguments comes a batch.
-- If it applies, the reply is the bare version.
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
  if not conditions_hold(first + 6) then
    return { 'conflict' }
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
  has_written = true
  apply(first + 6, version)
  if state ~= '' then
    -- In a slot that is being moved, a key that the script has emptied cannot be written again.
    if old_index ~= new_index then
      call('ZREM', old_index, name)
    end
    call('ZADD', new_index, 0, name)
    call('HSET', record, 'state', state)
  end
  return own[2] + 1
end

local function put(key, value, follows, receipts)
  if tonumber(mark[4]) ~= tonumber(follows) then
    return head('moved')
  end
  check_writable()
  local version = set_value(record, key, value, follows, receipts)
  call('ZADD', keys, '0', key)
  return version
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

-- The letters are those of `Action`.
return function(operation, its_mode, key_at, key_count)
  read_mark(KEYS[key_at], its_mode, first - 2)
  if operation == 'c' then
    prune_floor = KEYS[key_at + key_count - 1]
    return claim(first <= last and ARGV[first])
  elseif not passes() then
    return refusal()
  end
  keys, prune_floor, old_index, new_index = unpack(KEYS, key_at + 1, key_at + key_count - 1)
  agenda = KEYS[key_at + key_count - 1]
  if operation == 'p' then
    return put(unpack(ARGV, first, last))
  elseif operation == 'w' then
    return write(unpack(ARGV, first, first + 5))
  elseif operation == 'o' then
    return post()
  elseif operation == 'g' then
    return get()
  elseif operation == 'h' then
    return head('ok')
  elseif operation == 'm' then
    return mark[1] and { 'ok', writer, mark[2], reader } or { 'ok' }
  elseif operation == 's' then
    return { 'ok', call('HGET', record, 'state') or '' }
  elseif operation == 't' then
    return { 'ok', now_ms() }
  elseif operation == 'k' then
    return { 'ok', call('ZRANGEBYLEX', keys, ARGV[first], ARGV[first + 1], 'LIMIT', 0, ARGV[first + 2]) }
  elseif is_replica('HDEL', record) then
    -- The test counts as a write, after which Redis lets a script pass maxmemory. Only a prune may.
    return replica_refusal()
  elseif operation == 'r' then
    return remove(unpack(ARGV, first, last))
  end
  return prune(ARGV[first], ARGV[first + 1])
end
