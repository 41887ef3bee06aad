-- A script that fails keeps its earlier writes, so it asks for its commands before the first.
-- Redis 6 cannot tell.
local function require_commands(commands)
  for _, command in ipairs(redis.acl_check_cmd and commands or {}) do
    if not redis.acl_check_cmd(unpack(command)) then
      error({ err = 'NOPERM this user may not run ' .. command[1] .. ' on the keys of this namespace' })
    end
  end
end
