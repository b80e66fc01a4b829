#!lua
-- Queues failed requests again, and reopens their crawl.
-- Arguments: crawl, found.
-- Reply: how many of them were still listed as failures.

local crawl = writable_crawl(args.crawl)
check_not_superseded(crawl)
local _, revived = admit(crawl, args.found):gsub('1', '')
if revived > 0 and crawl.record.state ~= 'paused' and not crawl.record.reopen then resume_crawl(crawl) end
return save_and_reply(revived)
