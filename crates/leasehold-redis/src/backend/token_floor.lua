-- KEYS: the generation counter, and a queue of the lock, so that a server that has a counter for
-- each slot refuses the wrong one. ARGV: the token floor.

if tonumber(redis.call('GET', KEYS[1]) or 0) < tonumber(ARGV[1]) then
  redis.call('SET', KEYS[1], ARGV[1])
end
return is_replica('ZREM', KEYS[2]) and replica_refusal() or 1
