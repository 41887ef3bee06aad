-- Runs the application's script or commands if the fence passes.
--
-- KEYS after the name's hash are the application's. ARGV after the fence is either "script", its source
-- and its arguments, or "commands" and, for each, its number of words and the words.
-- What they return or raise travels inside our reply, so it cannot pass for a status or for a
-- redirection. "rejected" changed nothing; "failed" may have, and tells which command it was.

read_mark(KEYS[1], ARGV[1], 2)
if not passes() then
  return refusal()
end

local function describe(problem)
  local text = type(problem) == 'table' and rawget(problem, 'err') or problem
  return type(text) == 'string' and text or 'an error without a message'
end

local function run_script()
  -- Compiled on its own, it can neither see our locals nor end a block of ours.
  local script, mistake = loadstring(ARGV[5], '@user_script')
  if not script then
    return { 'rejected', mistake }
  end
  table.remove(KEYS, 1)
  for _ = 1, 5 do
    table.remove(ARGV, 1)
  end
  local finished, result = xpcall(script, describe)
  return { finished and 'ok' or 'failed', result }
end

local READ_BACK = { INCR = 'GET', INCRBY = 'GET', DECR = 'GET', DECRBY = 'GET', HINCRBY = 'HGET' }

-- Lua rounds integers from 2^53 on, but a counter can be read back as text.
local function exact(reply, at)
  local read = type(reply) == 'number' and math.abs(reply) >= 2 ^ 53 and READ_BACK[ARGV[at]:upper()]
  local text = read and redis.pcall(read, unpack(ARGV, at + 1, read == 'GET' and at + 1 or at + 2))
  return type(text) == 'string' and text or reply
end

local function run_commands()
  local replies, at = {}, 5
  while at <= #ARGV do
    local last = at + tonumber(ARGV[at])
    local reply = redis.pcall(unpack(ARGV, at + 1, last))
    if type(reply) == 'table' and reply.err then
      return { 'failed', reply.err, #replies + 1 }
    end
    replies[#replies + 1] = exact(reply, at + 1)
    at = last + 1
  end
  return { 'ok', replies }
end

if ARGV[4] == 'script' then
  return run_script()
end
return run_commands()
