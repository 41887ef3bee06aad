-- Gives the function that applies one operation in full.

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
