#!lua
-- Replaces a crawl's options. Workers notice the new revision and read them again.
-- Arguments: crawl, revision, spec, terms.
-- Reply: the new revision, or 0 if `revision` is no longer the crawl's.

local crawl = writable_crawl(args.crawl)
if crawl.record.revision ~= args.revision then return 0 end

for _, field in ipairs(call('HKEYS', crawl.prefix .. 'spec')) do
  if field:sub(1, 6) == 'terms ' then call('HDEL', crawl.prefix .. 'spec', field) end
end
for field, value in pairs(args.spec) do call('HSET', crawl.prefix .. 'spec', field, value) end
crawl.record.terms, crawl.limits, crawl.record.revision = args.terms, args.terms, crawl.record.revision + 1
crawl.record.deadline = crawl.limits.max_time and now + crawl.limits.max_time
trim_log(crawl)
list_crawl(crawl) -- its tenant may have changed
expire_list()
-- A shorter delay must not wait out the longer one. Domains further down the list catch up as they fall due.
for _, index in ipairs(DOMAIN_INDEXES) do
  for _, domain in ipairs(call('ZRANGE', crawl.prefix .. index, -200, -1)) do reschedule(crawl, domain) end
end
dispatch_by(crawl, now)
crawl.expiring = crawl.record.expires -- scheduling may make a key
return save_and_reply(crawl.record.revision)
