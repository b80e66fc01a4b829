#!lua flags=allow-oom
-- Removes a crawl in any state. Workers that hold its batches find them gone.
-- Arguments: crawl.
-- Reply: 2 if it was its name's latest crawl, or else 1.

local crawl = writable_crawl(args.crawl)
for _, batch in ipairs(batches_of(crawl)) do
  batch.size = 0 -- there will be no frontier for its entries to go back to
  end_batch(crawl, batch)
end
withdraw(crawl)
crawl.to_schedule, crawl.record.gone = {}, true
save_and_reply()
call('UNLINK', unpack(keys_of(crawl)))
-- Nobody will answer its tickets, and each holds a slot back.
for _, ticket in ipairs(call('ZRANGE', keys.TICKETS, 0, -1)) do
  if ticket:match('^%S+') == crawl.id then call('ZREM', keys.TICKETS, ticket) end
end
call('ZREM', keys.AGENDA, crawl.id)
if not is_home(crawl) then return 1 end
unlist_crawl(crawl.id)
expire_list()
local name = crawl.record.name
if call('GET', keys.NAME .. name) ~= crawl.id then return 1 end
call('UNLINK', keys.NAME .. name, keys.MEMORY .. name)
return 2
