#!lua
-- Queues URLs ahead of a batch's commit, a part at a time, so that no script holds Redis up for long.
-- If the batch is then repeated, the seen set turns them away.
-- Arguments: batch, owner, found.
-- Reply: {a '1' or '0' for each URL, the crawl's state, its number of grants}, or nil if the batch is lost.

local batch, crawl = owned_batch()
if not batch then return nil end
local queued_flags = admit(crawl, args.found)
return save_and_reply({queued_flags, crawl.record.state, crawl.record.marks})
