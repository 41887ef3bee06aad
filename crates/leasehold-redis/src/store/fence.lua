-- The fence rules.
--
-- A name's hash has these fields: "writer", "owner", "reader" and "claimed_at" are the mark; "head"
-- and "receipts" the latest write; "state" its place in the index; and "v:" .. KEY and "n:" .. KEY
-- a value and its version.
-- A fence is three arguments: its mode ("" for an unfenced read), token and owner.
-- Every reply is a list that starts with a status; "fenced" is followed by the token to beat.

local call = redis.call
local record, mode, token, owner, mark, writer, reader

-- `mark` also gets the head and the receipts.
local function read_mark(key, fence_at)
  record, mode, token, owner = key, ARGV[fence_at], tonumber(ARGV[fence_at + 1]), ARGV[fence_at + 2]
  mark = call('HMGET', record, 'writer', 'owner', 'reader', 'head', 'receipts')
  writer, reader = tonumber(mark[1] or 0), tonumber(mark[3] or 0)
end

local function passes()
  if mode == 'w' then
    return token == writer and owner == mark[2] and token > reader
  end
  return mode == '' or (writer < token and token <= reader)
end

local function refusal()
  return { 'fenced', math.max(writer, reader) }
end
