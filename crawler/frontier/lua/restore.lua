#!lua
-- Brings to life a crawl whose keys a checkpoint has just filled. Its batches go back to the frontier, and a crawl
-- that was paused or stopping runs.

if find_crawl(args.crawl) then return 0 end
load(K.crawl .. args.crawl, nil, function() return cmsgpack.unpack(args.record) end)
local c = find_crawl(args.crawl)
local r = c.r
-- A new epoch makes workers forget which URLs they knew to be seen.
r.hold, r.epoch, r.revision = nil, now, now
for _, b in ipairs(batches_of(c)) do
  -- The gates were not saved, so there is no place at one to give back.
  if b.claim then b.claim.gate = nil end
  dissolve(c, b)
end
r.flight, r.state = 0, 'stopped'
call('SET', K.name .. r.name, c.id)
run(c)
settle(c)
return done(1)
