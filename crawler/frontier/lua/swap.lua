#!lua
-- Sets a key of a feature's table if it still has the value `old`, where an empty one stands for none.
-- Arguments: crawl, table, key, old, new.
-- Reply: 1 if the key now has the value `new`, or 0.

local crawl = writable_crawl(args.crawl)
local value = call('HGET', crawl.prefix .. args.table, args.key) or ''
-- After a lost reply the worker repeats its call.
if value ~= args.old then return value == args.new and 1 or 0 end
write_tables(crawl, {{op = 'set', table = args.table, key = args.key, value = args.new}})
crawl.expiring = crawl.record.expires
return save_and_reply(1)
