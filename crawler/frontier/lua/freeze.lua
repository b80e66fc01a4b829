#!lua flags=allow-oom
-- Holds a crawl still for `life`, so that a checkpoint can read it in parts; a `life` of 0 lets it go.
-- `previous` is what the last call returned.
-- Arguments: crawl, previous, life.
-- Reply: when the hold ends, or 0 if another has it or the caller's has lapsed.

local crawl = find_crawl(args.crawl)
if not crawl then return redis.error_reply('GONE ' .. args.crawl) end
if args.previous ~= (is_frozen(crawl) and crawl.record.hold or 0) then return 0 end
crawl.record.hold = args.life > 0 and now + args.life or nil
if args.life == 0 then announce_free_slot(crawl) end
return save_and_reply(now + args.life)
