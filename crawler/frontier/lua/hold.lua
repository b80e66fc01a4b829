#!lua flags=allow-oom
-- Gives a waiting batch to a worker. A repeated or late message finds it held, moved on or gone, and gets nothing.

local b = find_batch(args.batch)
if not b or b.stage ~= args.stage or b.owner and b.owner ~= args.owner then return nil end
local c = open_crawl(b.crawl)
if b.size > 0 and call('EXISTS', K.data .. b.id) == 0 then
  -- Redis lost the pages, in a restart say, so they are fetched again.
  dissolve(c, b)
  settle(c)
  return done(nil)
end
b.owner, b.stuck = args.owner, nil
call('ZREM', c.key .. 'parked', b.id)
call('ZADD', K.leases, now + LEASE, b.id)
local r = c.r
return done(cmsgpack.pack({
  crawl = c.id, revision = r.revision, epoch = r.epoch, marks = r.marks, opened = r.opened, reason = r.reason,
  faults = b.faults, strikes = b.strikes, errors = b.errors,
}))
