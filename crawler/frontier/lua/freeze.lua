#!lua flags=allow-oom
-- Holds a crawl still for `life`, so that a checkpoint can read it in parts; a `life` of 0 lets it go.
-- `previous` is what the last call returned. Returns 0 if another holds it, or if the caller's hold has lapsed.

local c = find_crawl(args.crawl)
if not c then return redis.error_reply('GONE ' .. args.crawl) end
if args.previous ~= (is_held(c) and c.r.hold or 0) then return 0 end
c.r.hold = args.life > 0 and now + args.life or nil
if args.life == 0 then slot_freed(c) end
return done(now + args.life)
