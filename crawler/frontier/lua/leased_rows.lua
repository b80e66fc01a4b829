#!lua flags=no-writes
-- The rows of all of a crawl's batches, at one moment, since they move from one batch to the next.
-- Arguments: crawl.
-- Reply: a list of rows.

local crawl, rows = find_crawl(args.crawl), {}
for _, batch in ipairs(crawl and batches_of(crawl) or {}) do
  for index = 1, batch.size do rows[#rows + 1] = call('HGET', keys.BATCH .. batch.id, index) or nil end
end
return rows
