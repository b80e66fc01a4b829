#!lua
-- Runs some commands at one moment. Unlike MULTI, it waits while a cluster is moving their keys.
-- Arguments: commands.
-- Reply: the list of their replies.

local replies = {}
for i, command in ipairs(args.commands) do replies[i] = call(unpack(command)) end
return replies
