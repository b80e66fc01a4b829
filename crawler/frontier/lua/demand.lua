#!lua flags=no-writes
-- How much work could start now if there were slots for it, by spider and pinned domain. URLs that wait on a gate
-- are no demand. It samples, so that its cost does not grow with the crawl.

local ids = call('ZRANGE', K.agenda, 0, 49)
local SHARED_SAMPLE = math.ceil(200 / math.max(#ids, 1))
local demand = {}

local function add(c, domain, n)
  if n > 0 then demand[#demand + 1] = {spider = c.r.spider, pinned = fleet().pinned[domain] and domain, n = n} end
end

for _, id in ipairs(ids) do
  local c = find_crawl(id)
  local room = c and c.r.format == FORMAT and headroom(c) or 0
  for _, index in ipairs(room > 0 and {'own', 'ready'} or {}) do
    local sample = index == 'own' and 200 or SHARED_SAMPLE
    local unsampled = math.max(0, call('ZCOUNT', c.key .. index, '-inf', now) - sample)
    for _, domain in ipairs(call('ZRANGE', c.key .. index, '-inf', now + FULL_POLL, 'BYSCORE', 'LIMIT', 0, sample)) do
      local opens, n = next_start(c, domain, true)
      n = opens <= now and math.min(n, domain_record(c, domain).queued, room) or 0
      add(c, domain, n)
      room = room - n
    end
    add(c, '', math.min(unsampled, room))
  end
end
return cmsgpack.pack(demand)
