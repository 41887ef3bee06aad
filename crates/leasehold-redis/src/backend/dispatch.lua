-- Gives the function that applies one operation in full.

local function find_holder(lock, queue, wanted)
  local _, token, holder = settle(lock, queue)
  if holder == 'readers' and wanted <= token then
    holder, token = next_entry(queue, wanted - 1)
  end
  return token == wanted and holder
end

local function ask_to_stop(lock, queue, wanted)
  local holder = find_holder(lock, queue, wanted)
  if not holder then
    return 0
  elseif is_reader(holder) then
    call('ZADD', queue, 0, 's' .. holder)
  else
    local value = string.format('%s%d:%s', ASKED_TO_STOP, wanted, holder)
    call('SET', lock, value, 'PX', math.max(call('PTTL', lock), 1))
  end
  return 1
end

local function revoke(lock, queue, wanted)
  local holder = find_holder(lock, queue, wanted)
  if not holder then
    return 0
  end
  local permits = tonumber(string.match(label_of(holder), '^\31(%d+)$') or '')
  return permits and leave(lock, queue, nil, holder, permits, '') or release(lock, queue, holder)
end

local function apply_to_lock(lock, queue, op, member, ttl, detail)
  if op == RELEASE then
    return release(lock, queue, member)
  elseif op == RENEW then
    return renew(lock, queue, member, ttl, tonumber(detail))
  elseif op == REVOKE then
    return revoke(lock, queue, tonumber(detail))
  elseif op == ASK_TO_STOP then
    return ask_to_stop(lock, queue, tonumber(detail))
  elseif detail ~= '' then
    release(lock, queue, detail)
  end
  return acquire(lock, queue, member, ttl, op == ACQUIRE)
end

local function apply_to_semaphore(lock, queue, op, member, ttl, detail, spares, permits)
  local reply
  if op == TURN then
    reply = ask_turn(lock, queue, spares, member, permits)
  elseif op == RELEASE then
    reply = leave(lock, queue, spares, member, permits, detail)
  else
    reply = apply_to_lock(lock, queue, op, member, ttl, detail)
    if op ~= RENEW and type(reply) == 'number' and reply > 0 then
      reply = turn(lock, queue, spares, member, reply, permits)
    end
  end
  -- It goes with the queue.
  call('PEXPIRE', spares, math.max(call('PTTL', queue), 0))
  return reply
end

local permitted = false

return function(lock, queue, op, member, ttl, detail, spares, permits)
  if not permitted then
    require_commands({
      { 'TIME' }, { 'GET', lock }, { 'SET', lock, '' }, { 'DEL', lock }, { 'PEXPIRE', lock, 1 },
      { 'PTTL', lock }, { 'ZADD', queue, 0, '' }, { 'ZREM', queue, '' }, { 'ZSCORE', queue, '' },
      { 'ZRANGE', queue, 0, 0 }, { 'ZRANGEBYSCORE', queue, 0, 0 }, { 'ZREVRANGEBYSCORE', queue, 0, 0 },
      { 'INCRBY', KEYS[1], 0 },
    })
    permitted = true
  end
  if not spares then
    return apply_to_lock(lock, queue, op, member, ttl, detail)
  end
  require_commands({ { 'ZCOUNT', queue, 0, 0 } })
  return apply_to_semaphore(lock, queue, op, member, ttl, detail, spares, permits)
end
