-- Changes to a lock that has a queue, or needs one.

-- Waiters ask again this often at the least, in case a message was lost.
local RECHECK_MS = 900
-- A foreign holder announces nothing, so the first waiter polls.
local FOREIGN_RECHECK_MS = 100

local function remove(queue, member)
  return call('ZREM', queue, 'q' .. member, 'e' .. member, 's' .. member) > 0
end

-- The time until the last entry expires.
local function longest_ms(queue)
  return math.max(1, -call('ZRANGE', queue, 0, 0, 'WITHSCORES')[2] - now_ms())
end

-- At maxmemory a script may go on once it has written, so a holder's PEXPIRE comes first.
local function extend(queue, member, ttl, readers_lock)
  local longest = math.max(longest_ms(queue), ttl)
  if readers_lock then
    call('PEXPIRE', readers_lock, longest)
  end
  call('ZADD', queue, -(now_ms() + ttl), 'e' .. member)
  call('PEXPIRE', queue, longest)
end

-- An account that may not publish still works: its waiters find out by polling.
local function announce(token, member, caller, suffix)
  if member ~= caller then
    local message = string.format('%s:%d%s', string.sub(member, 1, 32), token, suffix or '')
    redis.pcall('PUBLISH', ARGV[1] .. string.sub(member, 36, 51), message)
  end
end

local function remove_expired(queue)
  for _, entry in ipairs(call('ZRANGEBYSCORE', queue, -now_ms(), -1)) do
    remove(queue, string.sub(entry, 2))
  end
end

-- Readers whose lock key has gone have lost the lock, and must not be given it again.
local function remove_readers(queue)
  local member = next_entry(queue, 0)
  while member and is_reader(member) do
    remove(queue, member)
    member = next_entry(queue, 0)
  end
end

-- Lets in the readers at the front, and gives the highest token among them.
local function admit_readers(lock, queue, before, caller)
  local admitted, member, token = before, next_entry(queue, before)
  while member and is_reader(member) do
    announce(token, member, caller)
    admitted = token
    member, token = next_entry(queue, admitted)
  end
  if admitted > before then
    local longest = longest_ms(queue)
    call('PEXPIRE', queue, longest)
    call('ZADD', queue, 0, 'readers')
    call('SET', lock, lock_value(admitted, 'readers'), 'PX', longest)
  end
  return true, admitted, 'readers'
end

-- Passes a free lock to whoever is next, and gives what `read_lock` would then give.
-- A waiter gets only what is left of its own lease, so dead waiters cost one TTL in total.
local function settle(lock, queue, caller)
  local taken, token, holder = read_lock(lock)
  if holder ~= 'readers' and call('ZSCORE', queue, 'readers') then
    call('ZREM', queue, 'readers')
    remove_readers(queue)
  end
  remove_expired(queue)
  if taken and holder ~= 'readers' then
    return taken, token, holder
  end
  local first, first_token = next_entry(queue, 0)
  if first and is_reader(first) then
    return admit_readers(lock, queue, token or 0, caller)
  elseif taken then
    call('ZREM', queue, 'readers')
    call('DEL', lock)
  end
  if not first then
    return false
  end
  local left = math.max(1, expiry_of(queue, first) - now_ms())
  remove(queue, first)
  call('SET', lock, lock_value(first_token, first), 'PX', left)
  announce(first_token, first, caller)
  return true, first_token, first
end

local function recheck_ms(lock, queue, member, holder)
  local recheck = RECHECK_MS
  if not holder and next_entry(queue, 0) == member then
    recheck = FOREIGN_RECHECK_MS
  end
  local left = call('PTTL', lock)
  if holder == 'readers' then
    left = -call('ZREVRANGEBYSCORE', queue, -1, '-inf', 'WITHSCORES', 'LIMIT', 0, 1)[2] - now_ms()
  end
  return left >= 0 and math.min(recheck, left + 1) or recheck
end

-- Extends the lease of `member`, and gives its token and whether it holds the lock.
local function refresh(lock, queue, member, ttl, token, holder)
  if holder == member then
    call('PEXPIRE', lock, ttl)
    return token, true
  end
  local own = tonumber(call('ZSCORE', queue, 'q' .. member) or '')
  if not own then
    return nil
  end
  local holds = holder == 'readers' and own <= token
  extend(queue, member, ttl, holds and lock)
  return own, holds
end
