#!lua flags=allow-oom
-- Records how far a subscriber has read, or with no `cursor` that it has left, and trims the log if it may.
-- Arguments: crawl, name, cursor, life.
-- Reply: 1.

local crawl = writable_crawl(args.crawl)
local key = crawl.prefix .. 'cursors'
if args.cursor then
  args.cursor.live_until = now + args.life
  call('HSET', key, args.name, cmsgpack.pack(args.cursor))
  if crawl.record.expires then call('PEXPIREAT', key, crawl.record.expires) end
else
  call('HDEL', key, args.name)
end
if crawl.record.state ~= 'stopped' then trim_log(crawl) end
return save_and_reply(1)
