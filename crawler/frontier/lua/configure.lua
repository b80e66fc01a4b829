#!lua
-- Replaces a crawl's options. Workers notice the new revision and read them again.
-- Arguments: crawl, revision, spec, terms.
-- Reply: the new revision, or 0 if `revision` is no longer the crawl's.

local crawl = writable_crawl(args.crawl)
if crawl.record.revision ~= args.revision then return 0 end

set_options(crawl, args.spec, args.terms)
crawl.record.revision, crawl.record.deadline = args.revision + 1, crawl.limits.max_time and now + crawl.limits.max_time
trim_log(crawl)
list_crawl(crawl) -- its tenant may have changed
expire_list()
return save_and_reply(crawl.record.revision)
