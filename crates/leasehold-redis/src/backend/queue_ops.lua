-- The operations in full, for a lock that has a queue or needs one.

local function acquire(lock, queue, member, ttl, may_queue)
  local taken, token, holder = settle(lock, queue, member)
  local own, holds = refresh(lock, queue, member, ttl, token, holder)
  if not own then
    local blocked = taken and not (holder == 'readers' and is_reader(member) and not next_entry(queue, token))
    if blocked and not may_queue then
      return 0
    end
    own, holds = next_token(), not blocked
    call('ZADD', queue, own, 'q' .. member)
    extend(queue, member, ttl)
    if holds and is_reader(member) then
      admit_readers(lock, queue, token or 0, member)
    elseif holds then
      settle(lock, queue, member)
    end
  end
  return holds and own or { own, recheck_ms(lock, queue, member, holder) }
end

local function renew(lock, queue, member, ttl, wanted)
  local _, token, holder = settle(lock, queue)
  local own, holds = refresh(lock, queue, member, ttl, token, holder)
  if not holds or own ~= wanted then
    return 0
  elseif holder == 'readers' then
    return call('ZSCORE', queue, 's' .. member) and 2 or 1
  end
  return string.sub(call('GET', lock), 1, #ASKED_TO_STOP) == ASKED_TO_STOP and 2 or 1
end

local function release(lock, queue, member)
  local _, _, holder = read_lock(lock)
  local found = holder == member and call('DEL', lock) > 0
  if not found then
    found = expiry_of(queue, member) > now_ms()
    remove(queue, member)
  end
  if select(3, settle(lock, queue)) == 'readers' then
    -- Its lease may have been the longest.
    local longest = longest_ms(queue)
    call('PEXPIRE', lock, longest)
    call('PEXPIRE', queue, longest)
  end
  return found and 1 or 0
end
