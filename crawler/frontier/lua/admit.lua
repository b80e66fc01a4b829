#!lua
-- Queues URLs ahead of a batch's commit, a part at a time, so that no script holds Redis up for long.
-- If the batch is then repeated, the seen set turns them away. Seeds that Redis has no room for wait, and the worker
-- loses their batch.
-- Arguments: batch, owner, found.
-- Reply: {a '1' or '0' for each URL, the crawl's state, its number of grants}, or nil if the batch is lost.

local batch, crawl = owned_batch()
if not batch then return nil end
if batch.stage == 'open' and not has_room_for_seeds(crawl, SEEDS_SHARE) then
  batch.broken_off = true
  wait_for_room(crawl, batch)
  return save_and_reply(nil)
end
local queued_flags = admit(crawl, args.found)
return save_and_reply({queued_flags, crawl.record.state, crawl.record.marks})
