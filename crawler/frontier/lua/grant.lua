#!lua
-- On the home shard: stores grants ahead of the commit that another shard is about to make.
-- Arguments: crawl, marks.
-- Reply: the version of the crawl's grants.

local crawl = writable_crawl(args.crawl)
admit(crawl, {marks = args.marks})
return save_and_reply(crawl.record.marks)
