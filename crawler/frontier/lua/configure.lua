#!lua
-- Replaces a crawl's options. Workers notice the new revision and read them again.
-- Returns the revision, or 0 if the options have changed since the revision that the caller built on.

local c = open_crawl(args.crawl)
if c.r.revision ~= args.revision then return 0 end

for _, field in ipairs(call('HKEYS', c.key .. 'spec')) do
  if field:sub(1, 6) == 'terms ' then call('HDEL', c.key .. 'spec', field) end
end
for field, value in pairs(args.spec) do call('HSET', c.key .. 'spec', field, value) end
c.r.terms, c.terms, c.r.revision = args.terms, args.terms, c.r.revision + 1
c.r.deadline = c.terms.max_time and now + c.terms.max_time
trim_log(c)
-- A shorter delay must not wait out the longer one. Domains further down the list catch up as they fall due.
for _, index in ipairs({'own', 'ready'}) do
  for _, domain in ipairs(call('ZRANGE', c.key .. index, -200, -1)) do touch(c, domain) end
end
attend(c, now)
c.expiring = c.r.expires -- scheduling may make a key
return done(c.r.revision)
