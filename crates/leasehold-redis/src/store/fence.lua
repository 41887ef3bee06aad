-- The fence rules.
--
-- KEYS[1] is the name's hash. Its fields: "writer", "owner", "reader" and "claimed_at" are the
-- mark; "head" and "receipts" the latest write; "state" its place in the index; and
-- "v:" .. KEY and "n:" .. KEY a value and its version.
-- ARGV starts with the fence: its mode ("" for an unfenced read), token and owner.
-- Every reply is a list that starts with a status; "fenced" is followed by the token to beat.

local call = redis.call
local record, mode, token, owner = KEYS[1], ARGV[1], tonumber(ARGV[2]), ARGV[3]
local mark = call('HMGET', record, 'writer', 'owner', 'reader')
local writer, reader = tonumber(mark[1] or 0), tonumber(mark[3] or 0)

local function passes()
  if mode == 'w' then
    return token == writer and owner == mark[2] and token > reader
  end
  return mode == '' or (writer < token and token <= reader)
end

local function refusal()
  return { 'fenced', math.max(writer, reader) }
end
