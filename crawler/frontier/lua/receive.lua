#!lua flags=allow-oom
-- Delivers parcels to this shard.
-- Arguments: crawl, parcels.
-- Reply: 1, or 0 if Redis has no room for them.

local crawl = writable_crawl(args.crawl)
local has_room = receive_parcels(crawl, args.parcels)
if is_home(crawl) then update_room(crawl) end
return save_and_reply(has_room and 1 or 0)
