-- How locks are stored.
--
-- A member is "OWNER:MODE:CLIENT:LABEL". The lock key holds "leasehold:1:TOKEN:MEMBER" for a
-- writer, or "leasehold:1:TOKEN:readers" while the readers up to that token hold it. Anything else
-- there is a foreign holder.
--
-- The queue is a sorted set of waiters and of readers that hold the lock. Each is in it twice, so
-- that one key serves both orders: "q" .. MEMBER scored by its token, and "e" .. MEMBER scored by
-- minus its expiry time. "readers" has score 0 while the lock key is theirs.
--
-- A writer that is asked to stop has a 0 before its TOKEN, and a reader has "s" .. MEMBER with score 0.
-- 0.1.0 takes no notice of either.

local function now_ms()
  return math.floor(now_us() / 1000)
end

-- Gives whether the lock is taken, and unless a foreign holder has it, its token and member.
local function read_lock(lock)
  local value = redis.pcall('GET', lock)
  if type(value) == 'table' and not string.find(value.err, 'WRONGTYPE') then
    error(value)
  elseif type(value) ~= 'string' then
    return value ~= false
  end
  local token, member = string.match(value, '^leasehold:1:(%d+):(.*)$')
  return true, tonumber(token), member
end

local ASKED_TO_STOP = 'leasehold:1:0'

local function is_reader(member)
  return string.sub(member, 34, 34) == 'r'
end

local function expiry_of(queue, member)
  return -(call('ZSCORE', queue, 'e' .. member) or 0)
end

-- The first member with a token above `after`, and that token.
local function next_entry(queue, after)
  local found = call('ZRANGEBYSCORE', queue, after + 1, '+inf', 'WITHSCORES', 'LIMIT', 0, 1)
  if found[1] then
    return string.sub(found[1], 2), tonumber(found[2])
  end
end
