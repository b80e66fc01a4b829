#!lua flags=allow-oom
-- Takes back all of a crawl's batches without waiting for their leases: for when no worker can be holding one.
-- Pages that were already fetched are kept.
-- Arguments: crawl.
-- Reply: 1.

local crawl = writable_crawl(args.crawl)
for _, batch in ipairs(batches_of(crawl)) do
  if call('EXISTS', keys.DATA .. batch.id) == 1 then
    batch.at = nil
    schedule_batch(crawl, batch, now)
  else
    end_batch(crawl, batch)
  end
end
update_state(crawl)
return save_and_reply(1)
