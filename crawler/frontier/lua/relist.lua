#!lua flags=allow-oom
-- Brings the listing up to date for crawls that a version without it has made or deleted.
-- Arguments: crawls.
-- Reply: 1.

for _, id in ipairs(args.crawls) do
  local crawl = find_crawl(id)
  if crawl then list_crawl(crawl) else unlist_crawl(id) end
end
expire_list()
return 1
