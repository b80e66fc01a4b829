#!lua flags=allow-oom
-- Records that a batch whose hook hangs goes on outside of the worker's slots, so that another crawl can have its slot.
-- Arguments: batch, owner.
-- Reply: 1, or 0 if the batch is lost or its crawl is alone on the fleet.

local batch, crawl = owned_batch()
if not batch or not crawl.record.shards and call('ZCARD', keys.AGENDA) < 2 then return 0 end
call('HSET', keys.STALLED, batch.id, batch.owner)
announce_free_slot(crawl)
return save_and_reply(1)
