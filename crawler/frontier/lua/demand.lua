#!lua flags=no-writes
-- How much work could start now if there were slots for it, by spider and pinned domain. URLs that wait on a gate
-- are no demand. It samples, so that its cost does not grow with the crawl.
-- Arguments: none.
-- Reply: a packed list of {spider, pinned, n}.

local ids = call('ZRANGE', keys.AGENDA, 0, 49)
local SHARED_SAMPLE = math.ceil(200 / math.max(#ids, 1))
local demand, waiting = {}, call('ZCARD', keys.LINE)

local function add(crawl, domain, n)
  if n <= 0 then return end
  demand[#demand + 1] = {spider = crawl.record.spider, pinned = fleet().pinned[domain] and domain, n = n}
end

for _, id in ipairs(ids) do
  local crawl = find_crawl(id)
  local room = crawl and crawl.record.format <= keys.FORMAT and requests_allowed(crawl) or 0
  if room > 0 and crawl.record.in_line then waiting = waiting - 1 end
  for _, index in ipairs(room > 0 and DOMAIN_INDEXES or {}) do
    local key, sample = crawl.prefix .. index, index == 'own' and 200 or SHARED_SAMPLE
    local unsampled = math.max(0, call('ZCOUNT', key, '-inf', now) - sample)
    for _, domain in ipairs(call('ZRANGE', key, '-inf', now + FULL_POLL, 'BYSCORE', 'LIMIT', 0, sample)) do
      local opens, n = next_start(crawl, domain, true)
      n = opens <= now and math.min(n, load_domain(crawl, domain).queued, room) or 0
      add(crawl, domain, n)
      room = room - n
    end
    add(crawl, '', math.min(unsampled, room))
  end
end
-- Each of the other crawls in the line for slots could use one at least.
if waiting > 0 then demand[#demand + 1] = {n = waiting} end
return cmsgpack.pack(demand)
