#!lua
-- Runs some commands at one moment. Unlike MULTI, it waits while a cluster is moving their keys.
-- Arguments: commands.
-- Reply: nothing.

for _, command in ipairs(args.commands) do call(unpack(command)) end
