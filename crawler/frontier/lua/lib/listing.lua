-- The lists of crawls: by expiry, and by start both for all crawls and for each tenant's.

-- A crawl's members of the listing: the one given, and the same under no tenant.
local function listing_members(member)
  return member, member:match('\t.*')
end

local function remove_listing(id)
  local member = call('HGET', keys.LISTED, id)
  if not member then return end
  call('ZREM', keys.LISTING, listing_members(member))
  call('HDEL', keys.LISTED, id)
end

function unlist_crawl(id)
  remove_listing(id)
  call('ZREM', keys.CRAWLS, id)
end

-- Files a crawl under its tenant and its start.
function list_crawl(crawl)
  local member = string.format('%s\t%013d %s', crawl.limits.tenant or '', crawl.record.started, crawl.id)
  if call('HGET', keys.LISTED, crawl.id) == member then return end
  remove_listing(crawl.id)
  local own, common = listing_members(member)
  call('ZADD', keys.LISTING, 0, own, 0, common)
  call('HSET', keys.LISTED, crawl.id, member)
end

-- Drops some of the crawls that have expired. The lists last as long as the last crawl in them.
function expire_list()
  for _, id in ipairs(call('ZRANGE', keys.CRAWLS, '-inf', now, 'BYSCORE', 'LIMIT', 0, 500)) do unlist_crawl(id) end
  local last = tonumber(call('ZRANGE', keys.CRAWLS, -1, -1, 'WITHSCORES')[2]) or now
  for _, key in ipairs({keys.CRAWLS, keys.LISTING, keys.LISTED}) do
    if last < NEVER then call('PEXPIREAT', key, last) else call('PERSIST', key) end
  end
end
