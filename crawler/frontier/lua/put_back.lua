#!lua flags=allow-oom
-- Gives up a batch that cannot be finished now, to be tried again after `wait`. With `fatal`, the crawl stops.

local b, c = owned_batch()
if not b then return 0 end
b.stuck, b.at = args.error and 'error' or 'no-worker', nil
if args.error then c.r.error, c.r.erring, b.errors = args.error, b.id, (b.errors or 0) + 1 end
if b.stage == 'fetch' then dissolve(c, b) else park(c, b, now + args.wait) end
if args.fatal then begin_stop(c, 'error') end
slot_freed(c)
settle(c)
return done(1)
