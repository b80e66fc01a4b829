-- Keeps the crawls well short of Redis's memory limit. The shares are of all that Redis holds, whoever put it there.

TRIM_SHARE = 0.6 -- from here on, items that have been read are trimmed
local HOLD_SHARE = 0.7 -- large crawls wait
SEEDS_SHARE = 0.8 -- long lists of seeds are not queued
FULL_SHARE = 0.9 -- every crawl waits
local MEASURE_EVERY = 20
local SAMPLE_EVERY = 250
local ENTRY_OVERHEAD = 120 -- what a sorted set spends on a member
local RECHECK = 5000 -- a batch that waits for room is woken when there is some, so this is only a safety net

-- Returns the bytes that count against `maxmemory`, and that limit. It is nil for a user who may not run INFO, and
-- so are the bytes for one who may not run MEMORY STATS either.
function measure_memory()
  local info = redis.pcall('INFO', 'memory')
  if type(info) == 'string' then
    local used = info:match('used_memory:(%d+)') - (info:match('mem_not_counted_for_evict:(%d+)') or 0)
    return used, tonumber(info:match('\nmaxmemory:(%d+)'))
  end
  local stats = redis.pcall('MEMORY', 'STATS')
  for i = 1, #stats, 2 do
    if stats[i] == 'total.allocated' then return stats[i + 1] end
  end
end

local usage_record
-- Returns the record of Redis's memory, with `used` and `limit`, or false if there is no limit.
function memory_usage()
  if usage_record == nil then usage_record = load_record(keys.USAGE) or false end
  if usage_record and now - usage_record.measured >= MEASURE_EVERY then
    usage_record.used, usage_record.measured = measure_memory() or 0, now
  end
  return usage_record
end

function is_past(share)
  local usage = memory_usage()
  return usage and usage.used >= share * usage.limit
end

-- Returns the bytes up to which a crawl counts as small: half of the room that is left. However many crawls run away,
-- each leaves room for the next.
function small_size()
  local usage = memory_usage()
  return math.max(FULL_SHARE * usage.limit - usage.used, 0) / 2
end

-- Returns about how many bytes a crawl takes, apart from its batches. MEMORY USAGE goes by a key's first elements,
-- which says little of the queue and the log, so those are worked out from their counts.
local function crawl_size(crawl)
  local record = crawl.record
  if now - (record.sampled or 0) >= SAMPLE_EVERY then
    local size, counted = 0, {queue = true, later = true, log = true}
    for _, key in ipairs(keys_of(crawl)) do
      local bytes = not counted[key:sub(#crawl.prefix + 1)] and redis.pcall('MEMORY', 'USAGE', key, 'SAMPLES', 16)
      size = size + (tonumber(bytes) or 0)
    end
    record.sampled, record.sampled_bytes = now, size
  end
  return record.sampled_bytes + record.log_bytes + record.open * (ENTRY_OVERHEAD + (record.entry_bytes or 0))
end

-- A large crawl may grow a little past the size at which it was first found large. So one that shrinks as it runs,
-- such as a long list of pages with no links, never has to wait.
local function must_wait_for_memory(crawl)
  local record, size = crawl.record, is_past(HOLD_SHARE) and crawl_size(crawl)
  record.large_at = size and size > small_size() and (record.large_at or size) or nil
  return record.large_at and (size - record.large_at > small_size() / 4 or is_past(FULL_SHARE))
end

-- Says whether the batch must queue no more URLs. A `margin` asks for that share of the limit to spare.
function lacks_room_for_urls(crawl, batch, margin)
  if batch.stage ~= 'open' then return is_past(FULL_SHARE - margin) end
  return is_past(SEEDS_SHARE - margin) and crawl_size(crawl) > small_size()
end

-- Says whether the batch's stage would add to what is already too large, which only a reader or an operator can mend.
local function is_out_of_room(crawl, batch)
  local record = crawl.record
  -- It starts again from its first URL, which is not worth doing for a few more.
  if batch.broken_off and lacks_room_for_urls(crawl, batch, 0.05) then return true end
  if batch.stage == 'open' then return is_past(FULL_SHARE) end
  if batch.stage ~= 'parse' and not batch.may_swell then return false end
  return record.redis_full or record.log_bytes > crawl.limits.log_budget + backlog_limit(record)
end

local function must_wait(crawl, batch)
  local record = crawl.record
  return is_out_of_room(crawl, batch) or batch.stage == 'parse' and (record.store_bytes or 0) >= backlog_limit(record)
end

-- A crawl that was told to stop does not wait for room. One that has used up a budget has paid for its pages.
local function gives_up(crawl, batch)
  local record = crawl.record
  return record.state == 'stopping' and record.reason ~= 'max-requests' and is_out_of_room(crawl, batch)
end

local function mark_waiting(crawl, batch)
  batch.waits, crawl.record.waits_for_room = true, true
  if batch.stage == 'open' or batch.broken_off then crawl.record.urls_wait = true end
end

function wait_for_room(crawl, batch)
  mark_waiting(crawl, batch)
  schedule_batch(crawl, batch, now + RECHECK)
end

local function wake_batches(crawl)
  local record = crawl.record
  record.waits_for_room, record.urls_wait = nil, nil
  for _, batch in ipairs(batches_of(crawl)) do
    if batch.waits and must_wait(crawl, batch) and not gives_up(crawl, batch) then
      mark_waiting(crawl, batch)
    elseif batch.waits then
      batch.waits = nil
      schedule_batch(crawl, batch, now)
    end
  end
end

local function update_limits(crawl)
  local record = crawl.record
  local full = record.state ~= 'stopped' and must_wait_for_memory(crawl) or nil
  if full ~= record.redis_full then dispatch_by(crawl, now) end
  record.redis_full = full
  record.backlog_limit = memory_usage() and math.floor(small_size() / 4) + 1 or nil
end

-- Trims the crawl's log, and then holds the crawl back or lets it go on. Returns whether more could be trimmed at once.
function update_room(crawl)
  local record, keep = crawl.record, nil
  -- The last few items stay for a while, for a reader that is about to begin.
  if is_past(TRIM_SHARE) then keep = now - (record.finished or now) > 60000 and 0 or small_size() / 10 end
  local has_more = trim_log(crawl, keep)
  update_limits(crawl)
  if record.waits_for_room then wake_batches(crawl) end
  return has_more
end

-- Says whether a worker may take the batch now. If not, the batch waits, or goes back to the frontier.
function claim_room(crawl, batch)
  reserve_bytes(crawl, batch, nil)
  if batch.stage == 'parse' or batch.may_swell then update_limits(crawl) end
  batch.waits = nil
  if gives_up(crawl, batch) then
    end_batch(crawl, batch)
    update_state(crawl)
  elseif must_wait(crawl, batch) then
    wait_for_room(crawl, batch)
  else
    if batch.stage == 'parse' then reserve_bytes(crawl, batch, crawl.record.parsed_bytes) end
    return true
  end
  return false
end
