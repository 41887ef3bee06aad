-- Applies one step each to several different locks.
--
-- KEYS: the generation counter, the locks, then their queues.
-- ARGV: the prefix of wake-up channels, then for each lock a step, a member, a TTL and a token.
-- Steps: "a" acquire or queue, "t" try, "n" renew, "r" release, "x" revoke.
-- A renewal names its token: a late copy of an acquire may have given the member another.
-- Gives for each: a token if held, {token, milliseconds until a recheck} if queued, 1 if done,
-- 0 if busy or gone, or the text of an error.

local count = (#KEYS - 1) / 2

-- One INCRBY serves the whole batch. Lifting the counter to the clock keeps tokens rising when
-- the counter has been lost.
local last_token
local function next_token()
  if not last_token then
    local now = now_us()
    last_token = call('INCRBY', KEYS[1], count) - count
    if last_token < now then
      call('SET', KEYS[1], string.format('%d', now + count))
      last_token = now
    end
  end
  last_token = last_token + 1
  return last_token
end

local function acquire(lock, queue, member, ttl, may_queue)
  local taken, token, holder = settle(lock, queue, member)
  local own, holds = refresh(lock, queue, member, ttl, token, holder)
  if not own then
    local blocked = taken and not (holder == 'readers' and is_reader(member) and not next_entry(queue, token))
    if blocked and not may_queue then
      return 0
    end
    own, holds = next_token(), not blocked
    call('ZADD', queue, own, 'q' .. member)
    extend(queue, member, ttl)
    if holds then
      settle(lock, queue, member)
    end
  end
  return holds and own or { own, recheck_ms(lock, queue, member, holder) }
end

local function renew(lock, queue, member, ttl, wanted)
  local _, token, holder = settle(lock, queue)
  local own, holds = refresh(lock, queue, member, ttl, token, holder)
  return holds and own == wanted and 1 or 0
end

local function release(lock, queue, member)
  local _, _, holder = read_lock(lock)
  local found = holder == member and call('DEL', lock) > 0
  if not found then
    found = expiry_of(queue, member) > now_ms()
    remove(queue, member)
  end
  settle(lock, queue)
  return found and 1 or 0
end

local function revoke(lock, queue, wanted)
  local _, token, holder = settle(lock, queue)
  if holder == 'readers' and wanted <= token then
    holder, token = next_entry(queue, wanted - 1)
  end
  return token == wanted and release(lock, queue, holder) or 0
end

local permitted = false

local function apply(lock, queue, step, member, ttl, token)
  if not permitted then
    require_commands({
      { 'TIME' }, { 'GET', lock }, { 'SET', lock, '' }, { 'DEL', lock }, { 'PEXPIRE', lock, 1 },
      { 'PTTL', lock }, { 'ZADD', queue, 0, '' }, { 'ZREM', queue, '' }, { 'ZSCORE', queue, '' },
      { 'ZRANGE', queue, 0, 0 }, { 'ZRANGEBYSCORE', queue, 0, 0 }, { 'ZREVRANGEBYSCORE', queue, 0, 0 },
      { 'INCRBY', KEYS[1], 0 },
    })
    permitted = true
  end
  if step == 'r' then
    return release(lock, queue, member)
  elseif step == 'n' then
    return renew(lock, queue, member, ttl, tonumber(token))
  elseif step == 'x' then
    return revoke(lock, queue, tonumber(token))
  end
  return acquire(lock, queue, member, ttl, step == 'a')
end

-- A writer that nobody waits for needs only its lock key, and few commands serve many of them.
local any_queue = call('EXISTS', unpack(KEYS, count + 2)) > 0
local values, released = nil, {}

local function step_for(i)
  local lock, queue = KEYS[1 + i], KEYS[1 + count + i]
  local step, member, ttl, held = unpack(ARGV, 4 * i - 2, 4 * i + 1)
  local no_queue = not any_queue or (count > 1 and call('EXISTS', queue) == 0)
  if no_queue and (step == 'a' or step == 't') and not is_reader(member) then
    local token = next_token()
    if call('SET', lock, lock_value(token, member), 'NX', 'PX', ttl) then
      return token
    end
    -- Only one token is reserved for each step.
    last_token = token - 1
  elseif no_queue and (step == 'r' or step == 'n') then
    values = values or call('MGET', unpack(KEYS, 2, count + 1))
    if not values[i] or string.sub(values[i], -#member) ~= member then
      return 0
    elseif step == 'n' then
      return values[i] == lock_value(held, member) and call('PEXPIRE', lock, ttl) or 0
    end
    released[#released + 1] = lock
    return 1
  end
  return apply(lock, queue, step, member, ttl, held)
end

local replies = {}
for i = 1, count do
  -- One lock's failure must not fail the others.
  local ok, reply = pcall(step_for, i)
  if not ok then
    reply = tostring(type(reply) == 'table' and reply.err or reply)
    -- The client must see this one as an error reply, so that it looks for the new primary.
    if string.find(reply, 'READONLY') then
      return redis.error_reply('READONLY this server is a replica')
    end
  end
  replies[i] = reply
end
if released[1] then
  call('DEL', unpack(released))
end
return replies
