#!lua
-- Queues failed requests again, and reopens their crawl. Returns how many were still listed as failures.

local c = open_crawl(args.crawl)
local _, revived = admit(c, args.found):gsub('1', '')
if revived > 0 and c.r.state ~= 'paused' and not c.r.reopen then resume(c) end
return done(revived)
