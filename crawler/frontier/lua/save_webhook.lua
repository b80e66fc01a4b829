#!lua flags=allow-oom
-- Queues a webhook, whose `event` is then given, or records how a try went. With no `wait` there is no further try.
-- The crawl's record keeps a note of its latest webhook, for the status.
-- Arguments: id, crawl, event, wait, error.
-- Reply: 1, or 0 if the webhook is no longer queued.

local LIFE = 7 * 86400 * 1000

local key = keys.WEBHOOK .. args.id
if not args.event and call('EXISTS', key) == 0 then return 0 end
local crawl = find_crawl(args.crawl) and writable_crawl(args.crawl)
local next_try = args.wait and now + args.wait
if args.event then call('SET', key, args.event, 'PX', LIFE) end
if next_try then
  call('ZADD', keys.WEBHOOKS, digits(next_try), args.id)
  call('PEXPIRE', keys.WEBHOOKS, LIFE)
else
  call('ZREM', keys.WEBHOOKS, args.id)
  call('DEL', key)
end
if crawl and (args.event or (crawl.record.webhook or NOTHING).id == args.id) then
  crawl.record.webhook = {id = args.id, next_try = next_try, error = args.error}
end
return save_and_reply(1)
