-- KEYS: the lock, its queue.
-- Gives the number of waiters, and for each holder its token, member and milliseconds left.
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
if not token or holder ~= 'readers' then
  return { live, taken and { { token or 0, holder, call('PTTL', lock) } } or {} }
end

local readers = {}
local found = call('ZRANGEBYSCORE', queue, 1, token, 'WITHSCORES')
for i = 1, #found, 2 do
  local member = string.sub(found[i], 2)
  local left = expiry_of(queue, member) - now_ms()
  if left > 0 then
    readers[#readers + 1] = { tonumber(found[i + 1]), member, left }
  end
end
return { live - #readers, readers }
