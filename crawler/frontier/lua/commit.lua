#!lua
-- Commits a batch: its items, the URLs that it found, each entry's outcome and its counters, all or nothing.
-- ARGV[2] is the items and ARGV[3] the exchanges to archive. A stale or repeated commit does nothing.

local b, c = owned_batch()
if not b then return nil end
local r = c.r
if #args.outcomes ~= b.size then
  return redis.error_reply('ERR ' .. #args.outcomes .. ' outcomes for a batch of ' .. b.size .. ' entries')
end

-- Two URLs that were both queued can redirect to each other without either's chain ever showing it.
local function leads_back(fingerprint, target)
  for _ = 1, 20 do
    if target == fingerprint then return true end
    target = call('HGET', c.key .. 'redirects', target:sub(1, 8))
    if not target then return false end
    target = target:sub(1, 8)
  end
  return false
end

local function record(outcome)
  local key = outcome.fingerprint
  if outcome.redirect and leads_back(key, outcome.redirect:sub(1, 8)) then
    list_failure(c, key, outcome.loop)
  elseif outcome.redirect then
    call('HSET', c.key .. 'redirects', key, outcome.redirect)
  end
  if outcome.failure then list_failure(c, key, outcome.failure) end
  if outcome.skip then call('HSET', c.key .. 'skips', key, outcome.skip) end
  if outcome.remember then call('HSET', c.key .. 'changes', key, outcome.remember) end
  if outcome.page then r.pages = r.pages + 1 end
end

if args.count > 0 or #ARGV[3] > 0 then append_log(c, args.count, ARGV[2], ARGV[3]) end
if c.terms.levelled then
  for _, outcome in ipairs(args.outcomes) do call('HDEL', c.key .. 'depths', outcome.fingerprint) end
end
local verdicts = admit(c, args.found)
for _, part in ipairs(args.overflow or {}) do verdicts = verdicts .. defer(c, part) end

for index, outcome in ipairs(args.outcomes) do
  local domain, entry = take_row(c, b, index)
  if outcome.again then
    requeue(c, domain, outcome.again, outcome.wait > 0 and now + outcome.wait or nil)
  else
    local origin, depth = read_entry(entry)
    count_open(c, domain, origin, depth, -1)
    record(outcome)
  end
end
b.size = 0

for name, n in pairs(args.stats) do call('HINCRBY', c.key .. 'stats', name, n) end
for domain, counters in pairs(args.domains) do
  local d = domain_record(c, domain)
  for name, n in pairs(counters) do d[name] = (d[name] or 0) + n end
  d.last_fetch = now
end

if b.stage == 'open' then
  r.opened = true
  call('LTRIM', c.key .. 'inbox', args.inbox_read, -1)
end
dissolve(c, b)
forget_passed_error(c)
trim_log(c)
settle(c)
return done({verdicts, r.state == 'running' and r.open == 0 and r.batches == 0 and 'idle' or r.state, r.marks})
