#!lua flags=allow-oom
-- Gives a waiting batch to a worker. A repeated or late message finds it held, moved on or gone, and gets nothing.
-- So does one for a batch that must wait for room in Redis, or whose crawl must yield its slot.
-- Arguments: batch, stage, owner.
-- Reply: a packed `BatchState` of batches.py, or nil.

local batch = find_batch(args.batch)
if not batch or batch.stage ~= args.stage or batch.owner and batch.owner ~= args.owner then return nil end
local crawl = migrate(writable_crawl(batch.crawl))
if batch.size > 0 and call('EXISTS', keys.DATA .. batch.id) == 0 then
  -- Redis lost the pages, in a restart say, or a migration dropped them, so they are fetched again.
  end_batch(crawl, batch)
  update_state(crawl)
  return save_and_reply(nil)
end
if not batch.owner and yield_slot(crawl, batch) then return save_and_reply(nil) end
return save_and_reply(give_batch(crawl, batch, args.owner))
