#!lua flags=allow-oom
-- Begins to stop a crawl. The frontier stays as it is.
-- Arguments: crawl.
-- Reply: 1.

local crawl = writable_crawl(args.crawl)
-- Work that came while it was finishing is left undone, so it has not finished.
if crawl.record.reopen and crawl.record.reason == 'finished' then crawl.record.reason = 'requested' end
if crawl.record.waits_for_room and crawl.record.reason == 'max-requests' then crawl.record.reason = 'requested' end
crawl.record.reopen = nil
begin_stop(crawl, 'requested')
end_unattended_batches(crawl)
dispatch_by(crawl, now)
update_state(crawl)
return save_and_reply(1)
