-- A primary that has become a replica keeps its connections, and answers reads from older data.
-- `command` removes a member that `key` never has: it changes nothing, but a replica refuses it.
local function is_replica(command, key)
  local reply = redis.pcall(command, key, '')
  return type(reply) == 'table' and string.find(reply.err or '', 'READONLY') ~= nil
end

local function replica_refusal()
  return redis.error_reply("READONLY You can't write against a read only replica.")
end
