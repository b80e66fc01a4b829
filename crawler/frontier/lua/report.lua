#!lua flags=no-writes
-- Tells a relay how a crawl stands on this shard.
-- Arguments: crawl.
-- Reply: the shard's packed report, or nil if it has nothing of the crawl.

local crawl = find_crawl(args.crawl)
return crawl and cmsgpack.pack(report_of(crawl))
