#!lua flags=allow-oom
-- Records how far a subscriber has read, or with no `cursor` that it has left, and trims the log if it may.
-- Arguments: crawl, name, cursor, life.
-- Reply: 1, or 0 if the log has lost entries that the subscriber has read.

local crawl = writable_crawl(args.crawl)
local key, record = crawl.prefix .. 'cursors', crawl.record
if args.cursor then
  if not is_in_log(crawl, args.cursor) then return 0 end
  args.cursor.live_until = now + args.life
  call('HSET', key, args.name, cmsgpack.pack(args.cursor))
  if record.expires then call('PEXPIREAT', key, record.expires) end
else
  record.read_entries = math.max(record.read_entries or 0, entries_read(crawl) or 0)
  call('HDEL', key, args.name)
end
update_room(crawl)
return save_and_reply(1)
