#!lua flags=allow-oom
-- Records how far a subscriber has read, or with no `cursor` that it has left, and trims the log if it may.

local c = open_crawl(args.crawl)
local key = c.key .. 'cursors'
if args.cursor then
  args.cursor.live_until = now + args.life
  call('HSET', key, args.name, cmsgpack.pack(args.cursor))
  if c.r.expires then call('PEXPIREAT', key, c.r.expires) end
else
  call('HDEL', key, args.name)
end
if c.r.state ~= 'stopped' then trim_log(c) end
return done(1)
