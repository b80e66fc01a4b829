#!lua flags=no-writes
-- The rows of all of a crawl's batches, at one moment, since they move from one batch to the next.

local c, rows = find_crawl(args.crawl), {}
for _, b in ipairs(c and batches_of(c) or {}) do
  for index = 1, b.size do rows[#rows + 1] = call('HGET', K.batch .. b.id, index) or nil end
end
return rows
