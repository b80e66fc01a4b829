#!lua
-- Ends a fetch batch's last request, and leases it the next one: the claim at the gate and the URL go together.
-- Returns the lease and its entries, or nothing if no request can start within AHEAD.

local c = open_crawl(args.crawl)
local r, terms = c.r, c.terms
local b = find_batch(args.batch)
if args.ticket then
  call('ZREM', K.tickets, args.ticket)
  attend(c, now)
elseif not b then
  return nil -- the batch has lapsed
end
if b then release(c, b, args.report or {}) end

-- Claims a start on a domain, or returns nil and when to try again.
local function claim_gate(domain)
  local gate = gate_of(domain)
  local party = join_gate(gate, c.id, manners(c, domain))
  local opens, room, delay = next_start(c, domain)
  if room == 0 or opens > now + AHEAD then return nil, opens end
  local yield_until = others_turn(gate, domain, c.id, opens)
  if yield_until then return nil, yield_until + AHEAD end
  local claim = {gate = domain, start = math.max(now, opens), last = gate.last, gap = gate.gap}
  pass_gate(gate, domain, c.id, claim.start, delay)
  if delay > 0 then gate.unconfirmed = claim.start + UNCONFIRMED end
  keep_gate(gate, claim.start + terms.timeout)
  party.flight, r.flight = party.flight + 1, r.flight + 1
  return claim
end

local function grant(domain, origin, claim, lease, entry)
  b = b or new_batch(c, args.batch, 'fetch')
  if not b.owner then
    b.owner = args.batch
    call('ZADD', K.leases, now + LEASE, b.id)
  end
  if entry then
    b.size, r.reserved = b.size + 1, r.reserved + 1
    claim.index, lease.index = b.size, b.size
    call('ZREM', c.key .. 'queue', member_of(c, domain, entry))
    call('HSET', K.batch .. b.id, b.size, domain .. '\0' .. entry)
    count_queued(c, domain, -1)
  end
  local d = domain_record(c, domain)
  claim.domain, claim.origin, b.claim, b.claims = domain, origin, claim, (b.claims or 0) + 1
  lease.serial, lease.delay = b.claims, claim.gate and gate_of(claim.gate).gap
  lease.domain, lease.origin, lease.wait = domain, origin, (claim.start or now) - now
  lease.queued, lease.cookies, lease.marks, lease.revision = d.queued, d.cookies, r.marks, r.revision
  return {cmsgpack.pack(lease), entry}
end

-- robots.txt is leased like a URL while its origin waits. A copy in the fleet's cache only has to be read.
local function lease_robots(domain, origin, o)
  local job = o.job or {tries = 0, hops = 0}
  if job.busy then return block(c, domain, origin) end
  if (job.due or 0) > now then return block(c, domain, origin, job.due) end
  local claim, opens = {}, nil
  local cached = call('EXISTS', K.robots .. origin) == 1
  if not cached then
    local lock = K.robots_lock .. origin
    if (call('GET', lock) or c.id) ~= c.id then return block(c, domain, origin, now + 2 * AHEAD) end
    claim, opens = claim_gate(job.domain or domain)
    if not claim and (job.domain or domain) ~= domain then return block(c, domain, origin, opens) end
    if not claim then return nil, opens end
    call('SET', lock, c.id, 'PX', terms.timeout + LEASE)
  end
  job.busy, o.job, claim.robots = true, job, true
  block(c, domain, origin)
  return grant(domain, origin, claim, {robots = job, cached = cached})
end

local function level_is_open(o, depth)
  for level in pairs(o.levels or {}) do
    if tonumber(level) < depth then return false end
  end
  return true
end

-- A random entry that has not failed yet: the first ones in line may well be the broken pages.
local function untried_entry(origin, head)
  local queue, from, to = c.key .. 'queue', range_of(head:sub(1, terms.levelled and 7 or 4))
  local count, first = call('ZLEXCOUNT', queue, from, to), call('ZRANK', queue, head)
  local start = first + clock[2] % math.max(1, count - 63)
  local untried = {}
  for _, member in ipairs(call('ZRANGE', queue, start, start + math.min(count, 64) - 1)) do
    local entry = entry_of(origin, member)
    if not select(4, read_entry(entry)) then untried[#untried + 1] = entry end
  end
  return untried[1 + clock[2] % math.max(1, #untried)]
end

-- A fast server answers in less time than a lease takes, so one place at the gate may serve a streak: up to `args.more`
-- further entries, which the slot starts within AHEAD or gives back. That is for a domain with no delay, which has
-- answered well and often, and which no other party wants.
local PROVEN = 200
local function add_streak(reply, domain, origin)
  local d, gate = domain_record(c, domain), gate_of(domain)
  local is_shared = next(gate.parties, (next(gate.parties))) ~= nil
  local is_troubled = gate.circuits[origin] or (gate.quiet or 0) + GATE_IDLE > now
  if gate.gap > 0 or is_troubled or is_shared or (d.responses or 0) < PROVEN then return end
  if terms.max_requests then return end -- nobody would know how much of a dead worker's streak to count
  local most = math.min(args.more, headroom(c), math.floor(d.queued / (2 * gate.parties[c.id].cap)))
  if most < 1 then return end
  local from, to = range_of(member_of(c, domain, reply[2]):sub(1, 11)) -- of the same priority and depth
  local members, rows = {}, {}
  for n, member in ipairs(call('ZRANGE', c.key .. 'queue', from, to, 'BYLEX', 'LIMIT', 0, most)) do
    local entry = entry_of(origin, member)
    local _, _, _, tried, strikes = read_entry(entry)
    if tried or strikes > 0 then break end
    members[n], reply[n + 2], rows[2 * n - 1], rows[2 * n] = member, entry, b.size + n, domain .. '\0' .. entry
  end
  if #members == 0 then return end
  call('ZREM', c.key .. 'queue', unpack(members))
  call('HSET', K.batch .. b.id, unpack(rows))
  b.size, r.reserved, r.requests = b.size + #members, r.reserved + #members, r.requests + #members
  count_queued(c, domain, -#members)
end

local function lease_entry(domain, origin, o, entry, probe)
  local claim, opens = claim_gate(domain)
  if not claim then return nil, opens end
  local lease = {probe = probe, robots_until = not o.no_rules and o.robots_until or nil, has_good = o.good_path ~= nil}
  if probe then
    local circuit, untried = gate_of(domain).circuits[origin], untried_entry(origin, member_of(c, domain, entry))
    circuit.probing = claim.start + terms.timeout + LEASE
    -- A page that once worked tells a dead host from broken pages. It is asked for only when no untried URL is left:
    -- a cache may go on serving it while all else is down.
    if o.good_path and not untried then
      entry, lease.good_path = nil, o.good_path
    else
      entry = untried or entry
    end
  end
  claim.counted, claim.probe, claim.tried = true, probe, entry and select(4, read_entry(entry)) or nil
  r.requests = r.requests + 1
  return grant(domain, origin, claim, lease, entry)
end

-- Returns a lease; or nil and when the domain's gate opens; or nothing if it is only this origin that must wait.
local function try_origin(domain, origin)
  local from, to = range_of(stem_of(c, domain, origin))
  local first, second = unpack(call('ZRANGE', c.key .. 'queue', from, to, 'BYLEX', 'LIMIT', 0, 2))
  if not first then return block(c, domain, origin) end
  local o, entry = origin_record(c, domain, origin), entry_of(origin, first)
  local _, depth, arrival, _, strikes = read_entry(entry)
  local verdict = o.doom and arrival <= o.doom.through and o.doom
  local state, at
  if not verdict then state, at = circuit_state(c, gate_of(domain), origin, o) end
  if state == 'given-up' then
    doom(c, o, 'host-down', origin .. ' failed ' .. PROBES .. ' probes in a row')
    verdict = o.doom
  end
  if strikes >= FETCH_STRIKES then
    verdict = {reason = 'worker-lost', message = strikes .. ' workers died while fetching it'}
  end
  if verdict then return grant(domain, origin, {}, {verdict = verdict}, entry) end
  if state == 'open' then return block(c, domain, origin, at) end
  if terms.robots and (o.robots_until or 0) <= now then return lease_robots(domain, origin, o) end
  if terms.levelled and not level_is_open(o, depth) then return block(c, domain, origin) end

  domain_record(c, domain).crawl_delay = terms.robots and o.crawl_delay or nil
  local lease, opens = lease_entry(domain, origin, o, entry, state == 'probe' or nil)
  if lease and lease[2] and not second then block(c, domain, origin) end
  if lease and lease[2] and args.more and strikes == 0 then add_streak(lease, domain, origin) end
  return lease, opens
end

local function try_domain(domain)
  local d = domain_record(c, domain)
  for _ = 1, 16 do
    local origin = next_origin(c, domain, d.turn)
    if not origin then break end
    local lease, opens = try_origin(domain, origin)
    if lease or opens then
      if lease and d.origins > 1 then d.turn = origin end
      schedule(c, domain, opens or 'exact')
      return lease
    end
  end
  schedule(c, domain, 'exact')
end

-- The domain on the shared queue that has waited longest. For a slot that `roams`, one with its own queue will do too.
local function longest_waiting()
  local at, domain = first_score(c.key .. 'ready')
  if not args.roams then return at, domain end
  for rank = 0, NEVER do
    local own = call('ZRANGE', c.key .. 'own', rank, rank, 'WITHSCORES')
    if not own[1] or tonumber(own[2]) >= at then return at, domain end
    if not fleet().pinned[own[1]] then return tonumber(own[2]), own[1] end
  end
end

local function find_lease()
  if args.domain and (args.pinned or not args.roams) then
    -- A domain that was pinned after this ticket left is no longer for any worker to fetch.
    return (args.pinned or not fleet().pinned[args.domain]) and try_domain(args.domain) or nil
  end
  schedule_touched(c)
  for _ = 1, 16 do
    local at, domain = longest_waiting()
    if at > now + AHEAD then return nil end
    if fleet().pinned[domain] then
      schedule(c, domain, 'exact')
    else
      local lease = try_domain(domain)
      if lease then return lease end
    end
  end
end

local lease = headroom(c) > 0 and find_lease() or nil
if not lease and not b then slot_freed(c) end
return done(lease)
