#!lua flags=allow-oom
-- Removes a crawl in any state. Workers that hold its batches find them gone.

local c = open_crawl(args.crawl)
for _, b in ipairs(batches_of(c)) do
  b.size = 0 -- there will be no frontier for its entries to go back to
  dissolve(c, b)
end
c.touched, c.r.gone = {}, true
done()
for part in PARTS:gmatch('%S+') do call('UNLINK', c.key .. part) end
-- Nobody will answer its tickets, and each holds a slot back.
for _, ticket in ipairs(call('ZRANGE', K.tickets, 0, -1)) do
  if ticket:match('^%S+') == c.id then call('ZREM', K.tickets, ticket) end
end
call('ZREM', K.agenda, c.id)
call('ZREM', K.crawls, c.id)
expire_list()
if call('GET', K.name .. c.r.name) == c.id then call('UNLINK', K.name .. c.r.name, K.memory .. c.r.name) end
return 1
