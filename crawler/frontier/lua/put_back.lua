#!lua flags=allow-oom
-- Gives up a batch that cannot be finished now, to be tried again after `wait`. With `fatal`, the crawl stops.
-- Arguments: batch, owner, wait, error, fatal.
-- Reply: 1, or 0 if the batch is lost.

local batch, crawl = owned_batch()
if not batch then return 0 end
local record = crawl.record
batch.stuck, batch.at = true, nil
if args.error then record.error, record.erring, batch.errors = args.error, batch.id, (batch.errors or 0) + 1 end
if batch.stage == 'fetch' then end_batch(crawl, batch) else schedule_batch(crawl, batch, now + args.wait) end
if args.fatal then begin_stop(crawl, 'error') end
if args.fatal and batch.stage == 'close' then crawl.record.reason = 'error' end
announce_free_slot(crawl)
update_state(crawl)
return save_and_reply(1)
