-- What the operations of one script share.
--
-- KEYS: the generation counter, the locks, their queues, then the spares of each semaphore.
-- ARGV: the prefix of wake-up channels; three bytes for each operation, which are its letter, its route
-- and its number of arguments; the arguments of each; then the number of permits of each semaphore.
--
-- The arguments are a member, a TTL and a detail, as far as they are needed. The detail of an acquire is
-- a member to release first, and that of a release the slot to pass on. A renewal names its token: a
-- late copy of an acquire may have given the member another.

local KEYS, ARGV, byte = KEYS, ARGV, string.byte
local ACQUIRE, TRY, RENEW, RELEASE, REVOKE, TURN, ASK_TO_STOP = byte('atnrxus', 1, 7)
-- The only operation on its lock, or one for a semaphore. Any other letter is one of several.
local ONLY, SEMAPHORE = byte('1s', 1, 2)
local WRITER = byte('w')
local count = #ARGV[2] / 3

-- One INCRBY serves the whole batch. Lifting the counter to the clock keeps tokens rising when
-- the counter has been lost.
local last_token
local function next_token()
  if not last_token then
    local now = now_us()
    last_token = call('INCRBY', KEYS[1], count) - count
    if last_token < now then
      call('SET', KEYS[1], string.format('%d', now + count))
      last_token = now
    end
  end
  last_token = last_token + 1
  return last_token
end

local function lock_value(token, member)
  return string.format('leasehold:1:%d:%s', token, member)
end
