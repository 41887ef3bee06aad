-- Runs operations in order, and gives for each its reply or the text of its error.
--
-- KEYS: for each, the name's hash and the other keys that `operations.lua` lists.
-- ARGV: the bytes of values that are enough for one reply. Then for each: how many keys it has, how
-- many arguments follow ("" for all the rest), its fence, the operation and that one's arguments.

local function run_at(key_at, key_count, at)
  keys, prune_floor = KEYS[key_at + 1], KEYS[key_at + 2]
  old_index, new_index = key_count > 3 and KEYS[key_at + 3] or nil, key_count > 4 and KEYS[key_at + 4] or nil
  read_mark(KEYS[key_at], at)
  return run(ARGV[at + 3])
end

local replies, key_at, at = {}, 1, 2
while at <= #ARGV do
  local key_count = tonumber(ARGV[at])
  first, last = at + 6, ARGV[at + 1] == '' and #ARGV or at + 1 + ARGV[at + 1]
  -- One name's failure must not fail the others.
  local ok, reply = pcall(run_at, key_at, key_count, at + 2)
  if not ok or reply.err then
    reply = tostring(type(reply) == 'table' and reply.err or reply)
    -- The client must see this one as an error reply, so that it looks for the new primary.
    if string.find(reply, 'READONLY') and not has_written then
      return replica_refusal()
    end
  end
  replies[#replies + 1], key_at, at = reply, key_at + key_count, last + 1
end
if not has_written and is_replica('HDEL', KEYS[1]) then
  return replica_refusal()
end
return replies
