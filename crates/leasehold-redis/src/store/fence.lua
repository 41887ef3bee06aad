-- The fence rules.
--
-- A name's hash has these fields: "writer", "owner", "reader" and "claimed_at" are the mark; "head"
-- and "receipts" the latest write; "state" its place in the index; and "v:" .. KEY and "n:" .. KEY
-- a value and its version.
-- A fence is a mode ("w", "r", or "-" for an unfenced read), a token and an owner.
-- A reply is a list that starts with a status; "fenced" is followed by the token to beat.

local call = redis.call
local record, mode, token, owner, mark, writer, reader

-- `mark` also gets the head and the receipts.
local function read_mark(key, its_mode, token_at)
  record, mode, token, owner = key, its_mode, tonumber(ARGV[token_at]), ARGV[token_at + 1]
  mark = call('HMGET', record, 'writer', 'owner', 'reader', 'head', 'receipts')
  writer, reader = tonumber(mark[1] or 0), tonumber(mark[3] or 0)
end

local function passes()
  if mode == 'w' then
    return token == writer and owner == mark[2] and token > reader
  end
  return mode == '-' or (writer < token and token <= reader)
end

local function refusal()
  return { 'fenced', math.max(writer, reader) }
end
