#!lua flags=allow-oom
-- A worker that cannot serve a ticket lets it expire soon, so that the next one may reach a worker that can.

call('ZADD', K.tickets, 'XX', now + args.wait, args.ticket)
local c = find_crawl(args.crawl)
if c then attend(c, now + args.wait) end
return done(1)
