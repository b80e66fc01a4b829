#!lua flags=allow-oom
-- On the home shard: lets one worker at a time relay a crawl. If it is too soon, a dispatcher asks again later.
-- Arguments: crawl, shards, force.
-- Reply: the shard's packed report; 0 if there is nothing to do now; or nil if the crawl is gone.

local crawl = find_crawl(args.crawl)
if not crawl then return nil end
if crawl.record.shards ~= args.shards then return redis.error_reply('SHARDS ' .. digits(crawl.record.shards)) end
if is_alone(crawl) or is_frozen(crawl) then return 0 end
local relay = load_relay(crawl)
if not args.force and now < (relay.free_at or 0) then
  relay.is_wanted = true
  dispatch_by(crawl, relay.free_at)
  return save_and_reply(0)
end
relay.free_at, relay.is_wanted = now + UNANSWERED, nil
return save_and_reply(cmsgpack.pack(report_of(crawl)))
