#!lua
-- Sets or deletes a field of one of a crawl's hashes, and returns its value. With `if_new`, an existing value stays.
-- `add` adds to it, and returns nothing if it is no whole number.
-- A plain HSET could bring back a key of a deleted crawl, to stay for ever.

local c = open_crawl(args.crawl)
local key = c.key .. args.part
if args.add then
  if type(redis.pcall('HINCRBY', key, args.field, args.add)) == 'table' then return nil end
elseif args.value then
  call(args.if_new and 'HSETNX' or 'HSET', key, args.field, args.value)
else
  call('HDEL', key, args.field)
end
if c.r.expires then call('PEXPIREAT', key, c.r.expires) end
return call('HGET', key, args.field)
