#!lua flags=allow-oom
-- Leases no more. What is in progress is still committed.
-- Arguments: crawl.
-- Reply: 1.

local crawl = writable_crawl(args.crawl)
if crawl.record.state == 'running' then crawl.record.state = 'paused' end
if crawl.record.reopen then crawl.record.reopen = 'paused' end
dispatch_by(crawl, now)
return save_and_reply(1)
