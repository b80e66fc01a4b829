#!lua flags=allow-oom
-- Begins to stop a crawl. The frontier stays as it is.

local c = open_crawl(args.crawl)
-- Work that came while it was finishing is left undone, so it has not finished.
if c.r.reopen and c.r.reason == 'finished' then c.r.reason = 'requested' end
c.r.reopen = nil
begin_stop(c, 'requested')
if fleet().workers == 0 then
  for _, b in ipairs(batches_of(c)) do dissolve(c, b) end
end
settle(c)
return done(1)
