#!lua flags=allow-oom
-- Takes back all of a crawl's batches without waiting for their leases: for when no worker can be holding one.
-- Pages that were already fetched are kept.

local c = open_crawl(args.crawl)
for _, b in ipairs(batches_of(c)) do
  if call('EXISTS', K.data .. b.id) == 1 then
    b.at = nil
    park(c, b, now)
  else
    dissolve(c, b)
  end
end
settle(c)
return done(1)
