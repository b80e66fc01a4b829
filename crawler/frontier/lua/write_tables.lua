#!lua
-- Changes features' tables at once, outside of any commit.
-- Arguments: crawl, writes.
-- Reply: 1.

local crawl = writable_crawl(args.crawl)
write_tables(crawl, args.writes)
crawl.expiring = crawl.record.expires
return save_and_reply(1)
