-- Runs operations in order, and gives for each its reply or the text of its error.
--
-- KEYS: for each, the name's hash and the other keys that `Action::keys` lists.
-- ARGV: the bytes of values that are enough for one reply. Then four bytes for each operation: its letter,
-- its fence's mode, its number of keys, and its number of arguments (0 for all the rest). Then the
-- arguments of each, which begin with the fence's token and owner.

local heads, replies, in_full = ARGV[2], {}, nil

local function run(key_at, operation, mode, key_count)
  local short = mode == 'w'
    and (operation == 'p' and replace_value or operation == 'c' and first == last and room > 0 and claim_above_mark)
  local reply = short and short(KEYS[key_at], unpack(ARGV, first - 2, last))
  if reply then
    return reply
  end
  in_full = in_full or load_operations()
  return in_full(operation, mode, key_at, key_count)
end

local key_at = 1
last = 2
for i = 1, #heads / 4 do
  local operation, mode, key_count, size = struct.unpack('c1c1BB', heads, 4 * i - 3)
  first, last = last + 3, size == 0 and #ARGV or last + size
  -- One name's failure must not fail the others.
  local ok, reply = pcall(run, key_at, operation, mode, key_count)
  if not ok or (type(reply) == 'table' and reply.err) then
    reply = tostring(type(reply) == 'table' and reply.err or reply)
    -- The client must see this one as an error reply, so that it looks for the new primary.
    if string.find(reply, 'READONLY') and not has_written then
      return replica_refusal()
    end
  end
  replies[i], key_at = reply, key_at + key_count
end
if not has_written and is_replica('HDEL', KEYS[1]) then
  return replica_refusal()
end
return replies
