#!lua flags=allow-oom
-- On the home shard: lets the next relay begin after `gap`. With `again`, one is wanted then.
-- Arguments: crawl, gap, again.
-- Reply: 1.

local crawl = writable_crawl(args.crawl)
local relay = load_relay(crawl)
relay.free_at, relay.gap, relay.is_wanted = now + args.gap, args.gap, relay.is_wanted or args.again
if relay.is_wanted then dispatch_by(crawl, relay.free_at) end
return save_and_reply(1)
