-- The server's time, read once for each script.

local call = redis.call

local clock_us
local function now_us()
  if not clock_us then
    local time = call('TIME')
    clock_us = time[1] * 1000000 + time[2]
  end
  return clock_us
end
