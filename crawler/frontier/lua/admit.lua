#!lua
-- Queues URLs ahead of a batch's commit, a part at a time, so that no script holds Redis up for long.
-- If the batch is then repeated, the seen set turns them away. If Redis has no room for them, the worker loses the
-- batch, which waits until there is some.
-- Arguments: batch, owner, found.
-- Reply: {a '1' or '0' for each URL, the crawl's number of grants}, or nil if the batch is lost.

local batch, crawl = owned_batch()
if not batch then return nil end
if lacks_room_for_urls(crawl, batch, 0) then
  batch.broken_off = true
  wait_for_room(crawl, batch)
  return save_and_reply(nil)
end
local queued_flags = admit(crawl, args.found)
dispatch_by(crawl, now)
return save_and_reply({queued_flags, crawl.record.marks})
