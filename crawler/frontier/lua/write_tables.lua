#!lua
-- Changes features' tables at once, outside of any commit. Then it reads some keys of each table in `reads`.
-- Arguments: crawl, writes, reads.
-- Reply: for each of those tables, the list of the keys' values.

local crawl, values = writable_crawl(args.crawl), {}
write_tables(crawl, args.writes)
for i, read in ipairs(args.reads or NOTHING) do
  values[i] = call('HMGET', crawl.prefix .. read.table, unpack(read.keys))
end
crawl.expiring = crawl.record.expires
return save_and_reply(values)
