-- A crawl's states, and the end of every script that changes something.

-- The list of crawls lasts as long as the last crawl in it.
local function expire_list()
  call('ZREMRANGEBYSCORE', K.crawls, '-inf', now)
  local last = tonumber(call('ZRANGE', K.crawls, -1, -1, 'WITHSCORES')[2]) or NEVER
  if last < NEVER then call('PEXPIREAT', K.crawls, last) else call('PERSIST', K.crawls) end
end

local function apply_expiry(c)
  local at = c.r.expires
  local keys = {call('GET', K.name .. c.r.name) == c.id and K.name .. c.r.name or nil}
  for part in PARTS:gmatch('%S+') do keys[#keys + 1] = c.key .. part end
  for _, key in ipairs(keys) do
    if at then call('PEXPIREAT', key, at) else call('PERSIST', key) end
  end
  call('ZADD', K.crawls, at or NEVER, c.id)
  expire_list()
end

local function run(c)
  local r = c.r
  -- A crawl that gets more to do just as it finishes has never stopped, so its time runs on.
  if r.state == 'stopped' or r.state == 'stopping' and r.reason ~= 'finished' then
    r.deadline = c.terms.max_time and now + c.terms.max_time
  end
  r.state, r.reason, r.finished, r.error, r.reopen, r.expires = 'running', nil, nil, nil, nil, nil
  apply_expiry(c)
  call('ZADD', K.agenda, now, c.id)
  slot_freed(c)
end

-- A crawl whose closing has begun stops first, and then takes the state in `reopen`.
local function resume(c)
  if c.r.backlog.close > 0 then c.r.reopen = 'running' elseif c.r.state ~= 'running' then run(c) end
end

local function finish(c)
  local r = c.r
  r.state, r.finished, r.expires = 'stopped', now, c.terms.keep and now + c.terms.keep
  append_log(c, 0, '', '') -- wakes the subscribers
  call('ZREM', K.agenda, c.id)
  c.expiring = true
end

local function begin_stop(c, reason)
  if c.r.state == 'running' or c.r.state == 'paused' then c.r.state, c.r.reason = 'stopping', reason end
end

local function start_job(c, stage)
  c.r.jobs = c.r.jobs + 1
  c.r.job = c.id .. '-' .. c.r.epoch .. '-' .. c.r.jobs
  park(c, new_batch(c, c.r.job, stage), now)
end

local function limit_reached(r, terms)
  if r.pages >= (terms.max_pages or NEVER) then return 'max-pages' end
  if r.requests >= (terms.max_requests or NEVER) and r.backlog.fetch == 0 then return 'max-requests' end
  if now >= (r.deadline or NEVER) then return 'max-time' end
end

-- Moves the crawl on to whatever its counts call for: admitting seeds, stopping, or closing.
local function settle(c)
  local r, terms = c.r, c.terms
  if r.state == 'running' then
    local unread = not r.opened or call('EXISTS', c.key .. 'inbox') == 1
    if not unread and r.open == 0 and r.batches == 0 and not terms.persistent then
      begin_stop(c, 'finished')
    elseif limit_reached(r, terms) and (r.open > 0 or unread or terms.persistent) then
      begin_stop(c, limit_reached(r, terms))
    elseif unread and not r.job then
      start_job(c, 'open')
    end
  end
  if r.state ~= 'stopping' or r.backlog.close > 0 then return end
  if r.reopen then
    local state = r.reopen
    run(c)
    r.state = state
    return settle(c)
  end
  for _, b in ipairs(batches_of(c)) do
    if not b.owner and (b.stuck or b.stage == 'open') then dissolve(c, b) end
  end
  if r.batches > 0 then return end
  local has_hooks = terms.changed_only or r.spider or fleet().workers > 0
  if terms.on_finish or r.opened and has_hooks then start_job(c, 'close') else finish(c) end
end

local function done(reply)
  local announce, changed = false, {}
  -- Scheduling may look other crawls up, and a table must not grow while it is walked.
  for _, c in pairs(crawls) do changed[#changed + 1] = c end
  for _, c in ipairs(changed) do
    schedule_touched(c)
    write_buckets(c)
    local sooner = c.attention and call('ZADD', K.agenda, 'XX', 'LT', 'CH', c.attention, c.id) == 1
    announce = announce or sooner or c.announce
  end
  write_records()
  for _, c in ipairs(changed) do
    if c.expiring then apply_expiry(c) end
  end
  if announce then call('PUBLISH', K.wake, '') end
  return reply
end
