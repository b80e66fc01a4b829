#!lua flags=allow-oom
-- A worker that cannot serve a ticket lets it expire soon, so that the next one may reach a worker that can.
-- Arguments: crawl, ticket, wait.
-- Reply: 1.

call('ZADD', keys.TICKETS, 'XX', now + args.wait, args.ticket)
local crawl = find_crawl(args.crawl)
if crawl then dispatch_by(crawl, now + args.wait) end
return save_and_reply(1)
