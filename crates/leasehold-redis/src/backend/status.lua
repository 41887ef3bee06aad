-- KEYS: the lock, its queue.
-- ARGV: how many waiters to name.
-- Gives the number of waiters; for each holder its token, member and milliseconds left; the members of
-- the first waiters; and the time in microseconds.
-- A foreign holder has the token 0, and in place of a member the start of its value.

local lock, queue = KEYS[1], KEYS[2]
if is_replica('ZREM', queue) then
  return replica_refusal()
end
local taken, token, holder = read_lock(lock)
local live = call('ZCOUNT', queue, '-inf', -now_ms() - 1)
if taken and not token then
  local value = redis.pcall('GET', lock)
  holder = type(value) == 'string' and string.sub(value, 1, 1024) or ''
end
local is_shared = token and holder == 'readers'

local waiters = {}
if live > 0 then
  local first = is_shared and token + 1 or 1
  for _, entry in ipairs(call('ZRANGEBYSCORE', queue, first, '+inf', 'LIMIT', 0, ARGV[1])) do
    local member = string.sub(entry, 2)
    if expiry_of(queue, member) > now_ms() then
      waiters[#waiters + 1] = member
    end
  end
end
if not is_shared then
  return { live, taken and { { token or 0, holder, call('PTTL', lock) } } or {}, waiters, now_us() }
end

local readers = {}
local found = call('ZRANGEBYSCORE', queue, 1, token, 'WITHSCORES')
-- In one command, unless that would go through more waiters than there are readers.
local expiries = {}
local all = live <= #found and call('ZRANGEBYSCORE', queue, '-inf', -now_ms() - 1, 'WITHSCORES') or {}
for i = 1, #all, 2 do
  expiries[string.sub(all[i], 2)] = -all[i + 1]
end
for i = 1, #found, 2 do
  local member = string.sub(found[i], 2)
  local left = (expiries[member] or expiry_of(queue, member)) - now_ms()
  if left > 0 then
    readers[#readers + 1] = { tonumber(found[i + 1]), member, left }
  end
end
return { live - #readers, readers, waiters, now_us() }
