-- KEYS: the agenda. ARGV: for each move the entry to remove and the one to add, "" being none.
local made = {}
for i = 1, #ARGV, 2 do
  local is_made = ARGV[i] == '' or redis.call('ZREM', KEYS[1], ARGV[i]) == 1
  if is_made and ARGV[i + 1] ~= '' then
    redis.call('ZADD', KEYS[1], 0, ARGV[i + 1])
  end
  made[#made + 1] = is_made and 1 or 0
end
return made
