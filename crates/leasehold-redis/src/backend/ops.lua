-- Applies operations to locks, in order.
--
-- Gives for each: a token if held, {token, milliseconds until a recheck} if queued, 1 if done,
-- 2 if renewed and asked to stop, 0 if busy or gone, or the text of an error. `permits.lua` has one more answer.

-- A writer that nobody waits for needs only its lock key, and few commands serve many of them.
local any_queue = call('EXISTS', unpack(KEYS, count + 2, 2 * count + 1)) > 0
local heads, at, semaphores = ARGV[2], 3, 0
local values, apply
local released, replies = {}, {}
local is_primary = false

local function held_by(i, member)
  values = values or call('MGET', unpack(KEYS, 2, count + 1))
  return values[i] and string.sub(values[i], -#member) == member
end

local function op_for(i)
  local lock, queue, op, route, size = KEYS[1 + i], KEYS[1 + count + i], byte(heads, 3 * i - 2, 3 * i)
  local member, ttl, detail = ARGV[at], ARGV[at + 1], size > 2 and ARGV[at + 2] or ''
  at = at + size
  local no_queue = route == ONLY and (not any_queue or (count > 1 and call('EXISTS', queue) == 0))
  if no_queue and (op == ACQUIRE or op == TRY) and byte(member, 34) == WRITER then
    local condition, token = detail ~= '' and held_by(i, detail) and 'XX' or 'NX', next_token()
    if call('SET', lock, lock_value(token, member), condition, 'PX', ttl) then
      return token
    end
    -- Only one token is reserved for each operation.
    last_token = token - 1
  elseif no_queue and (op == RELEASE or op == RENEW) then
    if not held_by(i, member) then
      return 0
    elseif op == RELEASE then
      released[#released + 1] = lock
      return 1
    elseif values[i] == lock_value(tonumber(detail), member) then
      return call('PEXPIRE', lock, ttl)
    end
  end
  apply = apply or load_queue_ops()
  if route ~= SEMAPHORE then
    return apply(lock, queue, op, member, ttl, detail)
  end
  semaphores = semaphores + 1
  local spares_at = 1 + 2 * count + semaphores
  local spares, permits = KEYS[spares_at], ARGV[#ARGV - #KEYS + spares_at]
  return apply(lock, queue, op, member, ttl, detail, spares, tonumber(permits))
end

for i = 1, count do
  -- One lock's failure must not fail the others.
  local ok, reply = pcall(op_for, i)
  if not ok then
    reply = tostring(type(reply) == 'table' and reply.err or reply)
    -- The client must see this one as an error reply, so that it looks for the new primary.
    if string.find(reply, 'READONLY') then
      return replica_refusal()
    end
  end
  -- These may rest on reads alone.
  if not is_primary and (reply == 0 or type(reply) == 'table') then
    if is_replica('ZREM', KEYS[1 + count + i]) then
      return replica_refusal()
    end
    is_primary = true
  end
  replies[i] = reply
end
if released[1] then
  call('DEL', unpack(released))
end
return replies
