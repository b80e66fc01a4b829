#!lua
-- Puts seeds or requests in the inbox.
-- Arguments: crawl, chunks, reopen.
-- Reply: 1, or 0 if the crawl has stopped and `reopen` is not set.

local crawl = writable_crawl(args.crawl)
if (crawl.record.state == 'stopped' or crawl.record.state == 'stopping') and not crawl.record.reopen then
  local is_finishing = crawl.record.state == 'stopping' and crawl.record.reason == 'finished'
  if not is_finishing and not args.reopen then return 0 end
  resume_crawl(crawl)
end
for _, chunk in ipairs(args.chunks) do call('RPUSH', crawl.prefix .. 'inbox', chunk) end
crawl.record.is_idle = nil
update_state(crawl)
return save_and_reply(1)
