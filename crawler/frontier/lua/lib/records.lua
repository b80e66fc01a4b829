-- Records are read once, changed in place, and written back at the end of the script if they differ.

call = redis.call
args = cmsgpack.unpack(ARGV[1])
clock = call('TIME')
now = clock[1] * 1000 + math.floor(clock[2] / 1000)
NEVER = 2 ^ 52
SILENCE = 10000 -- a worker that has not been heard from for this long is gone

local cache = {}
local loaded = {}

-- Reads the record in a key or a hash field. If there is none, `fresh` makes it, or else the result is nil.
-- Setting a record's `gone` deletes its key.
function load_record(key, field, fresh)
  local name = field and key .. '\0' .. field or key
  if cache[name] then return cache[name] end
  local raw
  if field then raw = call('HGET', key, field) else raw = call('GET', key) end
  local record = raw and cmsgpack.unpack(raw) or fresh and fresh()
  if record then
    cache[name] = record
    loaded[#loaded + 1] = {key = key, field = field, raw = raw, record = record}
  end
  return record
end

function write_records()
  for _, each in ipairs(loaded) do
    local record = each.record
    local raw = not record.gone and cmsgpack.pack(record)
    if not raw then
      if each.raw or each.field then call('DEL', each.key) end
    elseif raw ~= each.raw then
      if each.field then
        call('HSET', each.key, each.field, raw)
      elseif record.expires then
        call('SET', each.key, raw, 'PXAT', record.expires)
      else
        call('SET', each.key, raw)
      end
    end
  end
end

crawls = {}

-- Returns a crawl to work on, or nil: its stored `record`, its `limits`, and the `prefix` of its other keys.
function find_crawl(id)
  if not crawls[id] then
    local record, prefix = load_record(keys.CRAWL .. id), keys.CRAWL .. id .. ':'
    if not record then return nil end
    add_missing_fields(record)
    crawls[id] = {id = id, record = record, limits = record.terms, prefix = prefix, to_schedule = {}, buckets = {}}
  end
  return crawls[id]
end

-- Says whether a checkpoint is reading the crawl, which must not change meanwhile.
function is_frozen(crawl)
  return (crawl.record.hold or 0) > now
end

-- Returns a crawl that may be changed, or fails. Call it before the first write, since a script is not rolled back.
function writable_crawl(id)
  local crawl = find_crawl(id)
  if not crawl then error(redis.error_reply('GONE ' .. id)) end
  if crawl.record.format > keys.FORMAT then error(redis.error_reply('FORMAT ' .. id)) end
  if is_frozen(crawl) then error(redis.error_reply('HELD ' .. id)) end
  return crawl
end

function load_domain(crawl, domain)
  return load_record(crawl.prefix .. 'domains', domain, function() return {queued = 0, open = 0, origins = 0} end)
end

function load_origin(crawl, domain, origin)
  return load_record(crawl.prefix .. 'origins', origin, function()
    local domain_record = load_domain(crawl, domain)
    domain_record.origins, crawl.record.origins = domain_record.origins + 1, crawl.record.origins + 1
    return {number = crawl.record.origins}
  end)
end

local fleet_record
function fleet()
  if not fleet_record then
    local raw = call('GET', keys.FLEET)
    fleet_record = raw and cmsgpack.unpack(raw)
      or {workers = 0, slots = 0, queues = 0, spiders = {}, pinned = {}, apart = {}}
  end
  return fleet_record
end

-- Asks a dispatcher to look at the crawl no later than `at`.
function dispatch_by(crawl, at)
  crawl.dispatch_at = math.min(crawl.dispatch_at or NEVER, math.max(at, now))
end

-- Returns the lowest score in a sorted set and its member, or NEVER.
function first_score(key, from)
  local head = call('ZRANGE', key, from or '-inf', '+inf', 'BYSCORE', 'LIMIT', 0, 1, 'WITHSCORES')
  return tonumber(head[2]) or NEVER, head[1]
end
