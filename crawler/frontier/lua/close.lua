#!lua flags=allow-oom
-- Commits a crawl's closing. With `only_if_called_off` it commits nothing, unless seeds have come to a crawl that
-- was about to finish: then the crawl runs on, and this returns 1.

local b, c = owned_batch()
if not b then return 1 end
local r = c.r
if args.only_if_called_off and not (r.reopen and r.reason == 'finished') then return 0 end

dissolve(c, b)
forget_passed_error(c)
r.error = args.error or r.error
if r.reopen then settle(c) else finish(c) end
return done(1)
