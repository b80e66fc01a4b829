#!lua
-- Sets or deletes a field of one of a crawl's hashes, or adds `add` to it. With `if_new`, a value stays.
-- A plain HSET could bring back a key of a deleted crawl, to stay for ever.
-- Arguments: crawl, part, field, value, if_new, add.
-- Reply: the field's value, or nil if it has none or `add` found no whole number.

local crawl = writable_crawl(args.crawl)
local key = crawl.prefix .. args.part
if args.add then
  if type(redis.pcall('HINCRBY', key, args.field, args.add)) == 'table' then return nil end
elseif args.value then
  call(args.if_new and 'HSETNX' or 'HSET', key, args.field, args.value)
else
  call('HDEL', key, args.field)
end
if crawl.record.expires then call('PEXPIREAT', key, crawl.record.expires) end
return call('HGET', key, args.field)
