-- The two halves of an update of a name and key that exist, in two commands each. They only ever accept:
-- for anything else they change nothing and give nil, and `operations.lua` decides.

local call, KEYS, ARGV, tonumber = redis.call, KEYS, ARGV, tonumber
-- Where the operation's arguments are, after its fence.
local first, last
-- What the script's reply has room for. Each value that is read counts against it.
local room = tonumber(ARGV[1])
local clock_ms, has_written

local function now_ms()
  if not clock_ms then
    local time = call('TIME')
    clock_ms = string.format('%d', time[1] * 1000 + math.floor(time[2] / 1000))
  end
  return clock_ms
end

-- The reply to a claim, with the value unless it has used up the room.
local function claimed(head, receipts, version, value)
  return { 'ok', tonumber(head), receipts or '', room > 0 and version or nil, room > 0 and value or nil }
end

local function set_value(record, key, value, follows, receipts)
  local version = string.format('%d', follows + 1)
  call('HSET', record, 'head', version, 'receipts', receipts, 'v:' .. key, value, 'n:' .. key, version)
  has_written = true
  return follows + 1
end

local function claim_above_mark(record, token, owner, key)
  local found = call('HMGET', record, 'writer', 'reader', 'head', 'receipts', 'n:' .. key, 'v:' .. key)
  if found[1] and tonumber(token) > math.max(found[1], found[2] or 0) then
    call('HSET', record, 'claimed_at', now_ms(), 'writer', token, 'owner', owner)
    has_written, room = true, room - #(found[6] or '')
    return claimed(found[3], found[4], tonumber(found[5] or 0), found[6] or '')
  end
end

local function replace_value(record, token, owner, key, value, follows, receipts)
  local found = call('HMGET', record, 'writer', 'owner', 'reader', 'head', 'n:' .. key)
  local passes = found[1] == token and found[2] == owner and (not found[3] or tonumber(found[3]) < tonumber(token))
  if passes and found[4] == follows and found[5] then
    return set_value(record, key, value, follows, receipts)
  end
end
