-- KEYS: the prune floors of some slots. ARGV: the least token and the least head for each.

for _, key in ipairs(KEYS) do
  local found = redis.call('HMGET', key, 'token', 'head')
  for i, field in ipairs({ 'token', 'head' }) do
    if tonumber(found[i] or 0) < tonumber(ARGV[i]) then
      redis.call('HSET', key, field, ARGV[i])
    end
  end
end
return is_replica('HDEL', KEYS[1]) and replica_refusal() or 1
