#!lua
-- For each `LeaseRequest` of leases.py: ends a fetch batch's last request, and leases it the next one. The claim at the
-- gate and the URL go together.
-- Arguments: crawl, requests.
-- Reply: for each, {the packed lease, its entries...}, or nil if no request can start soon enough.

local crawl = migrate(writable_crawl(args.crawl))
local record, limits = crawl.record, crawl.limits
local request, batch, horizon -- the one that is being served, and the latest start that it takes

-- A new batch costs as much as several pages. So in a broad crawl that has the fleet to itself, a slot that has begun
-- one waits a little longer for the next domain to fall due.
local BROAD = 32
local LINGER = 150
local is_broad = record.active * (record.shards or 1) >= BROAD and not (record.share or record.in_line)

-- Claims a start on a domain, or returns nil and when to try again.
local function claim_gate(domain)
  local gate = load_gate(domain)
  local party = join_gate(gate, crawl.id, politeness(crawl, domain))
  local opens, room, delay, flight = next_start(crawl, domain)
  -- The answer to a request in flight may yet ask for a pause.
  if room == 0 or opens > (flight == 0 and horizon or now + AHEAD) then return nil, opens end
  local yield_until = wait_for_turn(gate, domain, crawl.id, opens)
  if yield_until then return nil, yield_until + AHEAD end
  local claim = {gate = domain, start = math.max(now, opens), last = gate.last, gap = gate.gap}
  claim.flight, gate.first_start = flight + 1, gate.first_start or claim.start
  pass_gate(gate, domain, crawl.id, claim.start, delay)
  if delay > 0 then gate.unconfirmed = claim.start + UNCONFIRMED end
  keep_gate_until(gate, claim.start + limits.timeout)
  party.flight, record.flight = party.flight + 1, record.flight + 1
  return claim
end

-- Tells the slot what it needs to judge the domain's pace and the origin's hold.
local function describe_claim(lease, claim, origin_record)
  local gate, hold = load_gate(claim.gate), origin_record.hold
  lease.delay, lease.pace, lease.in_flight, lease.holds = gate.gap, gate.pace, claim.flight, origin_record.holds
  lease.answered, lease.first_start, lease.start = gate.answered, gate.first_start, claim.start
  if hold then lease.held, claim.reports, claim.tests_hold = hold.cause, origin_record.reports, lease.tests_hold end
  if lease.tests_hold then hold.testing = claim.start + limits.timeout + LEASE end
end

-- Gives the batch a claim and its entry, if there is one, and returns the script's reply.
local function make_lease(domain, origin, claim, lease, entry)
  batch = batch or new_batch(crawl, request.batch, 'fetch')
  if not batch.owner then
    batch.owner = request.batch
    call('ZADD', keys.LEASES, now + LEASE, batch.id)
  end
  if entry then
    batch.size, record.reserved = batch.size + 1, record.reserved + 1
    claim.index, lease.index = batch.size, batch.size
    call('HSET', keys.BATCH .. batch.id, digits(batch.size), domain .. '\0' .. entry)
    count_queued(crawl, domain, -1)
  end
  local domain_record = load_domain(crawl, domain)
  claim.domain, claim.origin, batch.claim, batch.claims = domain, origin, claim, (batch.claims or 0) + 1
  note_claim(crawl, claim)
  lease.serial = batch.claims
  if claim.gate then describe_claim(lease, claim, load_origin(crawl, domain, origin)) end
  lease.domain, lease.origin, lease.wait = domain, origin, (claim.start or now) - now
  lease.queued, lease.cookies = domain_record.queued, domain_record.cookies
  lease.marks, lease.revision, lease.is_broad = record.marks, record.revision, is_broad or nil
  lease.is_only_domain = record.active == 1 or nil
  return {cmsgpack.pack(lease), entry}
end

-- robots.txt is leased like a URL while its origin waits.
local function lease_robots(domain, origin, origin_record, tests_hold)
  local job = origin_record.job or {tries = 0, hops = 0}
  if job.busy then return block(crawl, domain, origin) end
  if (job.due or 0) > now then return block(crawl, domain, origin, job.due) end
  local claim, opens = claim_gate(job.domain or domain)
  if not claim and (job.domain or domain) ~= domain then return block(crawl, domain, origin, opens) end
  if not claim then return nil, opens end
  job.busy, origin_record.job, claim.robots = true, job, true
  block(crawl, domain, origin)
  return make_lease(domain, origin, claim, {robots = job, tests_hold = tests_hold})
end

-- Says whether all of the origin's entries that are less deep have ended.
local function level_is_open(origin_record, depth)
  for level in pairs(origin_record.levels or {}) do
    if tonumber(level) < depth then return false end
  end
  return true
end

-- A random member that has not failed yet: the first ones in line may well be the broken pages.
local function untried_member(head)
  local queue, from, to = crawl.prefix .. 'queue', prefix_range(head:sub(1, limits.levelled and 7 or 4))
  local count, first = call('ZLEXCOUNT', queue, from, to), call('ZRANK', queue, head)
  local start = first + clock[2] % math.max(1, count - 63)
  local untried = {}
  for _, member in ipairs(call('ZRANGE', queue, start, start + math.min(count, 64) - 1)) do
    if not select(3, read_first(member)) then untried[#untried + 1] = member end
  end
  return untried[1 + clock[2] % math.max(1, #untried)]
end

-- A fast server answers in less time than a lease takes, so one place at the gate may serve a streak: up to `more`
-- further entries, which the slot starts at once or gives back. That is for a domain with no delay, which has
-- answered well and often, and which no other party wants.
local PROVEN = 32
local function add_streak(reply, domain, origin)
  local domain_record, gate = load_domain(crawl, domain), load_gate(domain)
  local is_shared = next(gate.parties, (next(gate.parties))) ~= nil
  local is_troubled = gate.circuits[origin] or (gate.quiet or 0) + GATE_IDLE > now
    or gate.pace and gate.pace.cap and not limits.fixed_pace or load_origin(crawl, domain, origin).hold
  if gate.gap > 0 or is_troubled or is_shared then return end
  if math.max(domain_record.responses or 0, gate.answered or 0) < PROVEN then return end
  if limits.max_requests then return end -- nobody would know how much of a dead worker's streak to count
  local fair_share = math.floor(domain_record.queued / (2 * gate.parties[crawl.id].cap))
  local most = math.min(request.more, requests_allowed(crawl), budget_left(crawl, domain), fair_share)
  if most < 1 then return end
  local from, to = prefix_range(member_of(crawl, domain, reply[2]):sub(1, 11)) -- of the same priority and depth
  local members, rows = {}, {}
  for n, member in ipairs(call('ZRANGE', crawl.prefix .. 'queue', from, to, 'BYLEX', 'LIMIT', '0', digits(most))) do
    local _, _, tried, strikes = read_first(member)
    if tried or strikes > 0 then break end
    members[n] = member
  end
  local entries = take_entries(crawl, origin, members, most)
  for n, entry in ipairs(entries) do
    reply[n + 2], rows[2 * n - 1], rows[2 * n] = entry, digits(batch.size + n), domain .. '\0' .. entry
  end
  call_with('HSET', keys.BATCH .. batch.id, rows)
  batch.size = batch.size + #entries
  record.reserved, record.requests = record.reserved + #entries, record.requests + #entries
  count_queued(crawl, domain, -#entries)
end

-- Returns the lease of a member's first entry and whether the member has more; or nil and when the gate opens.
local function lease_entry(domain, origin, origin_record, member, probe, tests_hold)
  local claim, opens = claim_gate(domain)
  if not claim then return nil, opens end
  local lease = {probe = probe, tests_hold = tests_hold, good_path = origin_record.good_path}
  local witness = tests_hold and origin_record.hold.witness
  if not origin_record.no_rules then lease.robots_until = origin_record.robots_until end
  if probe then load_gate(domain).circuits[origin].probing = claim.start + limits.timeout + LEASE end
  if witness then
    -- Untried entries take turns with the witness, which may have stopped working for a reason of its own.
    member = origin_record.hold.failed % 2 == 1 and untried_member(member) or nil
  elseif probe then
    local untried = untried_member(member)
    -- A page that once worked tells a dead host from broken pages. It is asked for only when no untried URL is left:
    -- a cache may go on serving it while all else is down.
    if origin_record.good_path and not untried then
      member = nil
    else
      member = untried or member
    end
  end
  claim.counted, claim.probe, claim.tried = true, probe, member and select(3, read_first(member)) or nil
  record.requests = record.requests + 1
  local entries, has_more = take_entries(crawl, origin, {member}, 1)
  local reply = make_lease(domain, origin, claim, lease, entries[1])
  reply[2] = entries[1] or witness or nil
  return reply, has_more
end

local SET_ASIDE_AT_ONCE = 2000
local were_set_aside = 0

-- Returns a lease; or nil and when the domain's gate opens; or nothing if it is only this origin that must wait.
local function try_origin(domain, origin)
  local from, to = prefix_range(queue_prefix(crawl, domain, origin))
  local first, second = unpack(call('ZRANGE', crawl.prefix .. 'queue', from, to, 'BYLEX', 'LIMIT', '0', '2'))
  if not first then return block(crawl, domain, origin) end
  if is_budget_spent(crawl, domain) then
    were_set_aside = were_set_aside + set_aside(crawl, domain, origin, SET_ASIDE_AT_ONCE - were_set_aside)
    return nil, were_set_aside == SET_ASIDE_AT_ONCE and now or nil
  end
  local origin_record = load_origin(crawl, domain, origin)
  local depth, arrival, tried, strikes = read_first(first)
  local verdict = origin_record.doom and arrival <= origin_record.doom.through and origin_record.doom
  local state, at
  if not verdict then state, at = circuit_state(crawl, load_gate(domain), origin, origin_record) end
  if state == 'given-up' then
    fail_queued(crawl, origin_record, 'host-down', origin .. ' failed ' .. PROBES .. ' probes in a row')
    verdict = origin_record.doom
  end
  if strikes >= FETCH_STRIKES then
    verdict = {reason = 'worker-lost', message = strikes .. ' workers died while fetching it'}
  end
  if verdict then
    return make_lease(domain, origin, {}, {verdict = verdict}, take_entries(crawl, origin, {first}, 1)[1])
  end
  if state == 'open' then return block(crawl, domain, origin, at) end
  local needs_robots = limits.robots and (origin_record.robots_until or 0) <= now
  local hold, held_until = hold_state(crawl, origin_record.hold, tried or needs_robots)
  if hold == 'held' then return block(crawl, domain, origin, held_until) end
  local tests_hold = hold == 'test' or nil
  if needs_robots then return lease_robots(domain, origin, origin_record, tests_hold) end
  if limits.levelled and not level_is_open(origin_record, depth) then return block(crawl, domain, origin) end

  load_domain(crawl, domain).crawl_delay = limits.robots and origin_record.crawl_delay or nil
  local lease, more = lease_entry(domain, origin, origin_record, first, state == 'probe' or nil, tests_hold)
  if not lease then return nil, more end
  if lease[2] and not (second or more or tests_hold) then block(crawl, domain, origin) end
  if lease[2] and request.more and strikes == 0 then add_streak(lease, domain, origin) end
  return lease
end

-- Returns a lease on one of the domain's origins, which take turns, or nil.
local function try_domain(domain)
  local domain_record = load_domain(crawl, domain)
  for _ = 1, 16 do
    local origin = next_origin(crawl, domain, domain_record.turn)
    if not origin then break end
    local lease, opens = try_origin(domain, origin)
    if lease or opens then
      if lease and domain_record.origins > 1 then domain_record.turn = origin end
      schedule(crawl, domain, opens or 'exact')
      return lease
    end
  end
  schedule(crawl, domain, 'exact')
end

local function find_lease()
  if request.domain and (request.pinned or not request.roams) then
    -- A domain that was pinned after this ticket left is no longer for any worker to fetch.
    return (request.pinned or not fleet().pinned[request.domain]) and try_domain(request.domain) or nil
  end
  schedule_pending(crawl)
  local last
  for _ = 1, 16 do
    local at, domain = next_domain(crawl, request.roams)
    if at > horizon or domain == last then return nil end
    last = at > now + AHEAD and domain
    if fleet().pinned[domain] then
      schedule(crawl, domain, 'exact')
    else
      local lease = try_domain(domain)
      if lease or were_set_aside == SET_ASIDE_AT_ONCE then return lease end
    end
  end
end

local replies = {}
for _, each in ipairs(args.requests) do
  local own = find_batch(each.batch)
  if own and not end_if_rolled_back(crawl, own, each.report.serial) then end_request(crawl, own, each.report) end
end
for i, each in ipairs(args.requests) do
  request, batch, horizon = each, find_batch(each.batch), now + AHEAD + (each.roams and is_broad and LINGER or 0)
  if request.ticket then
    call('ZREM', keys.TICKETS, request.ticket)
    dispatch_by(crawl, now)
  end
  -- With neither a ticket nor a batch, the batch has lapsed.
  local may_lease = (batch or request.ticket) and not (batch and record.must_yield and not request.pinned)
  replies[i] = may_lease and requests_allowed(crawl) > 0 and find_lease() or false
  if request.ticket and not batch then announce_free_slot(crawl) end
end
-- A crawl that is in line for slots can start nothing more until one comes free, which wakes the dispatchers anyway.
crawl.is_quiet = record.in_line and not next(fleet().pinned)
if were_set_aside > 0 then update_state(crawl) end
return save_and_reply(replies)
