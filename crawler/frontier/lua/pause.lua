#!lua flags=allow-oom
-- Leases no more. What is in progress is still committed.

local c = open_crawl(args.crawl)
if c.r.state == 'running' then c.r.state = 'paused' end
if c.r.reopen then c.r.reopen = 'paused' end
return done(1)
