#!lua
-- Commits a batch: its items, the URLs that it found, each entry's outcome and its counters, all or nothing.
-- ARGV[2] is the items and ARGV[3] the exchanges to archive. A stale or repeated commit does nothing.
-- Arguments: batch, owner, outcomes, found, overflow, writes, count, stats, domains, inbox_read.
-- Reply: {a '1' or '0' for each URL, the crawl's state or 'idle'}, or nil if the batch is lost.

local batch, crawl = owned_batch()
if not batch then return nil end
local record = crawl.record
if #args.outcomes ~= batch.size then
  return redis.error_reply('ERR ' .. #args.outcomes .. ' outcomes for a batch of ' .. batch.size .. ' entries')
end

-- Two URLs that were both queued can redirect to each other without either's chain ever showing it.
local function leads_back(fingerprint, target)
  for _ = 1, 20 do
    if target == fingerprint then return true end
    target = call('HGET', crawl.prefix .. 'redirects', target:sub(1, 8))
    if not target then return false end
    target = target:sub(1, 8)
  end
  return false
end

local function record_outcome(outcome)
  local key = outcome.fingerprint
  if outcome.redirect and leads_back(key, outcome.redirect:sub(1, 8)) then
    if not (outcome.revisit and is_seen(crawl, outcome.revisit)) then add_failure(crawl, key, outcome.loop) end
  elseif outcome.redirect then
    call('HSET', crawl.prefix .. 'redirects', key, outcome.redirect)
  end
  if outcome.failure then add_failure(crawl, key, outcome.failure) end
  if outcome.skip then call('HSET', crawl.prefix .. 'skips', key, outcome.skip) end
  if outcome.page then record.pages = record.pages + 1 end
  if outcome.spelling then
    remove_failure(crawl, outcome.spelling.key) -- it may be listed already, if another spelling redirected back to it
    give_up_claim(crawl, key, outcome.spelling)
    admit(crawl, {groups = take_waiting_spellings(crawl, key)})
  elseif outcome.page then
    take_waiting_spellings(crawl, key)
  end
end

if args.count > 0 or #ARGV[3] > 0 then
  (is_home(crawl) and append_log or post_items)(crawl, args.count, ARGV[2], ARGV[3])
end
if crawl.limits.levelled then
  for _, outcome in ipairs(args.outcomes) do call('HDEL', crawl.prefix .. 'depths', outcome.fingerprint) end
end
local queued_flags = admit(crawl, args.found)
for _, part in ipairs(args.overflow or {}) do queued_flags = queued_flags .. defer_admission(crawl, part) end

local rows = read_rows(batch, indexes_from(1, batch.size))
record.reserved = record.reserved - #rows
for index, outcome in ipairs(args.outcomes) do
  local domain, entry = read_row(rows[index])
  if outcome.again then
    requeue(crawl, domain, outcome.again, outcome.wait and now + outcome.wait)
  else
    local origin, depth = read_entry(entry)
    count_open(crawl, domain, origin, depth, -1)
    record_outcome(outcome)
    if outcome.page then load_domain(crawl, domain).pages = (load_domain(crawl, domain).pages or 0) + 1 end
    if crawl.limits.max_per_domain then reschedule(crawl, domain) end
  end
end
batch.size = 0
write_tables(crawl, args.writes)

for name, n in pairs(args.stats) do call('HINCRBY', crawl.prefix .. 'stats', name, digits(n)) end
for domain, counters in pairs(args.domains) do
  local domain_record = load_domain(crawl, domain)
  for name, n in pairs(counters) do domain_record[name] = (domain_record[name] or 0) + n end
  domain_record.last_fetch = now
end

if batch.stage == 'open' then
  record.opened = true
  call('LTRIM', crawl.prefix .. 'inbox', args.inbox_read, -1)
end
end_batch(crawl, batch)
clear_old_error(crawl)
update_room(crawl)
update_state(crawl)
local is_idle = record.state == 'running' and record.open == 0 and record.batches == 0
  and (is_alone(crawl) or batch.announces_idle)
return save_and_reply({queued_flags, is_idle and 'idle' or record.state})
