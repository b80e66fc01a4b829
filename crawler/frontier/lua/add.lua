#!lua
-- Puts seeds or requests in the inbox. Returns 0 for a stopped crawl, unless `reopen` is set.

local c = open_crawl(args.crawl)
if (c.r.state == 'stopped' or c.r.state == 'stopping') and not c.r.reopen then
  local is_finishing = c.r.state == 'stopping' and c.r.reason == 'finished'
  if not is_finishing and not args.reopen then return 0 end
  resume(c)
end
for _, chunk in ipairs(args.chunks) do call('RPUSH', c.key .. 'inbox', chunk) end
settle(c)
return done(1)
