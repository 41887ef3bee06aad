-- The members of a semaphore: readers, of whom the first `permits` may take a slot.
--
-- `spares` is a sorted set that only saves work. Slots that were given back while nobody waited have
-- the score 1. A label's score is minus a token: all members up to that one have this label.

local function label_of(member)
  return string.sub(member, 53)
end

local function are_all_alike(queue, spares, label, own)
  local checked = -(call('ZSCORE', spares, label) or 0)
  local before, found = checked, { 'any' }
  while checked < own and found[1] do
    found = call('ZRANGEBYSCORE', queue, checked + 1, own, 'WITHSCORES', 'LIMIT', 0, 100)
    for i = 1, #found, 2 do
      if label_of(string.sub(found[i], 2)) ~= label then
        found = {}
        break
      end
      checked = tonumber(found[i + 1])
    end
  end
  if checked > before then
    call('ZADD', spares, -checked, label)
  end
  return checked >= own
end

-- Gives {token, milliseconds until a recheck, slot}: a recheck if it must wait, a slot if it is its
-- turn, and neither if its place tells nothing. Each is -1 for none.
local function turn(lock, queue, spares, member, own, permits)
  if not are_all_alike(queue, spares, label_of(member), own) then
    return { own, -1, -1 }
  end
  local ahead = call('ZCOUNT', queue, 1, own - 1)
  if ahead >= permits then
    return { own, recheck_ms(lock, queue, member, 'readers'), -1 }
  end
  local spare = call('ZRANGEBYSCORE', spares, 1, 1, 'LIMIT', 0, 1)[1]
  if spare then
    call('ZREM', spares, spare)
  end
  -- Slots come into use in order, so without a spare those below `ahead` are the ones taken.
  return { own, -1, tonumber(spare or '') or ahead }
end

local function ask_turn(lock, queue, spares, member, permits)
  local _, token, holder = settle(lock, queue)
  local own = tonumber(call('ZSCORE', queue, 'q' .. member) or '')
  if holder ~= 'readers' or not own or own > token then
    return 0
  end
  return turn(lock, queue, spares, member, own, permits)
end

-- Passes `slot` to the member whose turn comes by this release.
local function leave(lock, queue, spares, member, permits, slot)
  local own = tonumber(call('ZSCORE', queue, 'q' .. member) or '')
  local had_turn = own and call('ZCOUNT', queue, 1, own - 1) < permits
  local found = release(lock, queue, member)
  if had_turn then
    local from_end = permits - call('ZCOUNT', queue, 1, '+inf') - 1
    local entry = from_end < 0 and call('ZRANGE', queue, from_end, from_end, 'WITHSCORES')
    local successor = entry and string.sub(entry[1], 2)
    if successor and is_reader(successor) then
      announce(tonumber(entry[2]), successor, member, ':' .. slot)
    elseif slot ~= '' and found == 1 then
      call('ZADD', spares, 1, slot)
    end
  end
  return found
end
