-- A batch is in one stage: open, fetch, parse, store or close. It has an `owner` while a worker holds it.

local LEASE = 10000
local UNANSWERED = 5000 -- a ticket or a chain's message that nobody took in this time counts as lost
local FETCH_STRIKES = 4
local ROBOTS_LIFE = 86400000

local function find_batch(id)
  local b = load(K.batch .. id, 'record')
  return b and not b.gone and b or nil
end

local function set_stage(c, b, stage)
  local backlog = c.r.backlog
  if b.stage then backlog[b.stage] = backlog[b.stage] - 1 end
  if stage then backlog[stage] = backlog[stage] + 1 end
  b.stage, b.owner, b.faults, b.strikes, b.at, b.errors = stage, nil, nil, nil, nil, nil
end

local function new_batch(c, id, stage)
  local b = load(K.batch .. id, 'record', function() return {id = id, crawl = c.id, size = 0} end)
  set_stage(c, b, stage)
  call('SADD', c.key .. 'batches', id)
  c.r.batches = c.r.batches + 1
  return b
end

local function park(c, b, at)
  b.owner = nil
  call('ZREM', K.leases, b.id)
  call('ZADD', c.key .. 'parked', at, b.id)
  attend(c, at)
end

local function slot_freed(c)
  attend(c, now)
  c.announce = true
end

-- Removes an entry from its batch, and gives back its reservation against max_pages.
local function take_row(c, b, index)
  local row = call('HGET', K.batch .. b.id, index)
  if not row then return nil end
  call('HDEL', K.batch .. b.id, index)
  c.r.reserved = c.r.reserved - 1
  return read_row(row)
end

-- Every entry that arrived up to now gets this verdict instead of a request.
local function doom(c, o, reason, message)
  o.doom = {through = c.r.arrivals, reason = reason, message = message}
end

local function finish_robots(c, claim, result)
  local o, key = origin_record(c, claim.domain, claim.origin), K.robots .. claim.origin
  o.job.busy = nil
  if claim.gate then call('DEL', K.robots_lock .. claim.origin) end
  if result.body then call('SET', key, result.body, 'PX', ROBOTS_LIFE) end
  if result.delay then
    o.job, o.crawl_delay, o.no_rules = nil, result.delay > 0 and result.delay or nil, result.empty or nil
    o.robots_until = now + math.max(call('PTTL', key), 1000)
  elseif result.next then
    o.job = result.next
    o.job.due = now + result.next.wait
    if result.next.wait == 0 then call('SET', K.robots_lock .. claim.origin, c.id, 'PX', LEASE) end
  elseif result.reason then
    o.job = nil
    doom(c, o, result.reason, result.message)
  end
  unblock(c, claim.domain, claim.origin)
end

-- Ends the request that a batch has in flight. `report` says how it went, and is empty if nobody knows.
local function release(c, b, report)
  local claim = b.claim
  if not claim then return end
  b.claim = nil
  -- After a lost reply the worker repeats its last report, which is not about this claim.
  if report.serial ~= b.claims then report = {} end
  if claim.gate then
    local gate = gate_of(claim.gate)
    local party = gate.parties[c.id]
    if party then party.flight = math.max(0, party.flight - 1) end
    c.r.flight, gate.freed = c.r.flight - 1, now
    if report.unsent then
      if gate.last == claim.start then gate.last, gate.gap = claim.last, claim.gap end
      if claim.counted then c.r.requests = c.r.requests - 1 end
    end
    if report.serial then confirm(gate, claim, report.sent_ago) end
    if is_unconfirmed(gate, claim) then confirm(gate, claim, 0) end -- for all that anyone knows, it has only just left
    if report.quiet then
      gate.quiet = math.max(gate.quiet or 0, now + report.quiet)
      keep_gate(gate, gate.quiet)
    end
    if claim.counted and note_health(c, gate, claim, health_of(claim, report)) then unblock(c, claim.domain, claim.origin) end
    call_others(gate, claim.gate, c.id)
    touch(c, claim.gate)
  end
  for _ = 1, report.unused or 0 do
    requeue(c, take_row(c, b, b.size))
    b.size, c.r.requests = b.size - 1, c.r.requests - 1
  end
  if claim.robots then finish_robots(c, claim, report.robots or {}) end
  if report.good_path then origin_record(c, claim.domain, claim.origin).good_path = report.good_path end
  if report.robots_lost then origin_record(c, claim.domain, claim.origin).robots_until = nil end
end

-- Ends a batch. Entries that it still has go back to the frontier. With `blame`, those of its last lease get a
-- strike and a random wait, so that a page that kills workers does not take the same neighbours down each time.
local function dissolve(c, b, blame)
  local suspect = blame and b.claim and b.claim.index
  release(c, b, {})
  for index = 1, b.size do
    local domain, entry = take_row(c, b, index)
    if domain and suspect and index >= suspect then
      local at = entry:find(' ', 1, true) + 14
      local struck = entry:sub(1, at - 1) .. string.char(entry:byte(at) + 1) .. entry:sub(at + 1)
      requeue(c, domain, struck, now + tonumber(redis.sha1hex(entry):sub(1, 3), 16) / 2)
    elseif domain then
      requeue(c, domain, entry)
    end
  end
  if c.r.job == b.id then c.r.job = nil end
  set_stage(c, b, nil)
  b.gone, c.r.batches = true, c.r.batches - 1
  call('UNLINK', K.data .. b.id)
  call('ZREM', K.leases, b.id)
  call('ZREM', c.key .. 'parked', b.id)
  call('SREM', c.key .. 'batches', b.id)
  slot_freed(c)
end

-- An error shows in the status until the batch that met it has ended, unless it stopped the crawl.
local function forget_passed_error(c)
  local r = c.r
  if r.erring and r.reason ~= 'error' and not find_batch(r.erring) then r.error, r.erring = nil, nil end
end

local function batches_of(c)
  local found = {}
  for _, id in ipairs(call('SMEMBERS', c.key .. 'batches')) do found[#found + 1] = find_batch(id) end
  return found
end

-- The batch and its crawl, if the caller still holds it.
local function owned_batch()
  local b = find_batch(args.batch)
  if b and b.owner == args.owner then return b, open_crawl(b.crawl) end
end
