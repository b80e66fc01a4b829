#!lua
-- Queues URLs ahead of a batch's commit, a part at a time, so that no script holds Redis up for long.
-- If the batch is then repeated, the seen set turns them away.

local b, c = owned_batch()
if not b then return nil end
local verdicts = admit(c, args.found)
return done({verdicts, c.r.state, c.r.marks})
