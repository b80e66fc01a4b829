#!lua
-- Lets a paused or stopped crawl run. One that finished, or is at a limit other than time, has nothing to go on with.

local c = open_crawl(args.crawl)
local r = c.r
local spent = r.pages >= (c.terms.max_pages or NEVER) or r.requests >= (c.terms.max_requests or NEVER)
if r.state == 'paused' or r.reopen or r.reason ~= 'finished' and not spent then
  resume(c)
  settle(c)
end
return done(1)
