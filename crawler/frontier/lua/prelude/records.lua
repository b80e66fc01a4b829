-- Records are read once, changed in place, and written back at the end of the script if they differ.

local call = redis.call
local args = cmsgpack.unpack(ARGV[1])
local clock = call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local NEVER = 2 ^ 52
local SILENCE = 10000 -- a worker that has not been heard from for this long is gone

local cache, loaded = {}, {}

-- Without a `fresh` to make one, a missing record is nil. A record with `gone` set is deleted.
local function load(key, field, fresh)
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

local function write_records()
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

local crawls = {}

-- A crawl while a script works on it: `r` is its record, and `key` the start of its other keys.
local function find_crawl(id)
  if not crawls[id] then
    local r = load(K.crawl .. id)
    if not r then return nil end
    crawls[id] = {id = id, r = r, terms = r.terms, key = K.crawl .. id .. ':', touched = {}, buckets = {}}
  end
  return crawls[id]
end

local function is_held(c)
  return (c.r.hold or 0) > now
end

-- For scripts that change a crawl. They call this before their first write, since a script is not rolled back.
local function open_crawl(id)
  local c = find_crawl(id)
  if not c then error(redis.error_reply('GONE ' .. id)) end
  if c.r.format ~= FORMAT then error(redis.error_reply('FORMAT ' .. id)) end
  if is_held(c) then error(redis.error_reply('HELD ' .. id)) end
  return c
end

local function domain_record(c, domain)
  return load(c.key .. 'domains', domain, function() return {queued = 0, open = 0, origins = 0} end)
end

local function origin_record(c, domain, origin)
  return load(c.key .. 'origins', origin, function()
    local d = domain_record(c, domain)
    d.origins, c.r.origins = d.origins + 1, c.r.origins + 1
    return {number = c.r.origins}
  end)
end

local fleet_record
local function fleet()
  if not fleet_record then
    local raw = call('GET', K.fleet)
    fleet_record = raw and cmsgpack.unpack(raw)
      or {workers = 0, slots = 0, queues = 0, spiders = {}, pinned = {}, apart = {}}
  end
  return fleet_record
end

-- Asks a dispatcher to look at the crawl no later than `at`.
local function attend(c, at)
  c.attention = math.min(c.attention or NEVER, math.max(at, now))
end

local function first_score(key, from)
  local head = call('ZRANGE', key, from or '-inf', '+inf', 'BYSCORE', 'LIMIT', 0, 1, 'WITHSCORES')
  return tonumber(head[2]) or NEVER, head[1]
end
