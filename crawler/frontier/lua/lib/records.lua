-- Records are read once, changed in place, and written back at the end of the script if they differ.

call = redis.call
args = cmsgpack.unpack(ARGV[1]) -- beside those that a script lists, the client may add its `lag` (see gate.lua)
clock = call('TIME')
now = clock[1] * 1000 + math.floor(clock[2] / 1000)
NEVER = 2 ^ 52
NOTHING = {} -- stands in for a missing record that is only read
SILENCE = 10000 -- a worker that has not been heard from for this long is gone

MOST_ARGUMENTS = 4000 -- Lua's `unpack` fails at 8,000

local loaded = {} -- by key and then by field, which is `true` for a record that has a key to itself
local stored = {} -- each record's bytes as they were read

-- Writes a whole number for a command. Redis would format it as a float, which takes several times as long.
function digits(number)
  return string.format('%d', number)
end

-- Sends one command for a list of arguments, or several if it is long. Pairs stay together.
function call_with(command, key, list)
  for first = 1, #list, MOST_ARGUMENTS do
    call(command, key, unpack(list, first, math.min(first + MOST_ARGUMENTS - 1, #list)))
  end
end

-- Reads the record in a key or a hash field. If there is none, `fresh` makes it, or else the result is nil.
-- Setting a record's `gone` deletes its key.
function load_record(key, field, fresh)
  local records = loaded[key]
  local record = records and records[field or true]
  if record then return record end
  local raw
  if field then raw = call('HGET', key, field) else raw = call('GET', key) end
  record = raw and cmsgpack.unpack(raw) or fresh and fresh()
  if record then
    loaded[key] = records or {}
    loaded[key][field or true], stored[record] = record, raw
  end
  return record
end

-- Reads many of a hash's records in one command, which is far cheaper than one for each.
function preload_records(key, fields)
  if not fields[2] or fields[MOST_ARGUMENTS] then return end
  loaded[key] = loaded[key] or {}
  local records = loaded[key]
  for i, raw in ipairs(call('HMGET', key, unpack(fields))) do
    if raw and not records[fields[i]] then
      local record = cmsgpack.unpack(raw)
      records[fields[i]], stored[record] = record, raw
    end
  end
end

function write_records()
  for key, records in pairs(loaded) do
    local changes, n = {}, 0
    for field, record in pairs(records) do
      local raw = not record.gone and cmsgpack.pack(record)
      if not raw then
        if stored[record] or field ~= true then call('DEL', key) end
      elseif raw ~= stored[record] then
        if field ~= true then
          changes[n + 1], changes[n + 2], n = field, raw, n + 2
        elseif record.expires then
          call('SET', key, raw, 'PXAT', digits(record.expires))
        else
          call('SET', key, raw)
        end
      end
    end
    if n > 0 then call_with('HSET', key, changes) end
  end
end

crawls = {}

-- Returns a crawl to work on, or nil: its stored `record`, its `limits`, and the `prefix` of its other keys.
function find_crawl(id)
  if not crawls[id] then
    local record, prefix = load_record(keys.CRAWL .. id), keys.CRAWL .. id .. ':'
    if not record then return nil end
    add_missing_fields(record)
    crawls[id] = {
      id = id, record = record, limits = record.terms, prefix = prefix, domains = prefix .. 'domains', to_schedule = {},
    }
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

local function new_domain()
  return {queued = 0, open = 0, origins = 0}
end

function find_domain(crawl, domain)
  return load_record(crawl.domains, domain)
end

function load_domain(crawl, domain)
  return load_record(crawl.domains, domain, new_domain)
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
  local head = call('ZRANGE', key, from or '-inf', '+inf', 'BYSCORE', 'LIMIT', '0', '1', 'WITHSCORES')
  return tonumber(head[2]) or NEVER, head[1]
end
