-- The gate: one record for each domain, shared by every crawl and by applications' limiters. Each is a party to it.

-- A slot may claim a start this far ahead, so that slots do not race for it when it comes. A caller that is far from
-- Redis adds its `lag`, the time that a ticket and a lease take on their way.
AHEAD = 50 + (args.lag or 0)
LEAD = AHEAD - 25 -- tickets leave this early, so that the trip through the broker wastes none of a delay
GRACE = 250 -- how long an open gate is kept for the party whose turn it is
FULL_POLL = 1000 -- a release reschedules a full gate; this is for a cap that was lifted in some other way
GATE_IDLE = 60000
-- A request leaves some time after its start: there may be a middleware, a handshake, or a busy worker. A gate with a
-- delay stays shut until it is told when that was, or the lease ends. This long is only a safety net.
UNCONFIRMED = 300000
local MAX_PARTIES = 16 -- each lease looks every party's crawl up, and any number of crawls may share a domain

-- Reading must leave no key behind, so a new gate counts as gone until `keep_gate_until` is called.
local function new_gate()
  return {gone = true, last = 0, gap = 0, parties = {}, circuits = {}}
end

local gates = {}
function load_gate(domain)
  gates[domain] = gates[domain] or load_record(keys.GATE .. domain, nil, new_gate)
  return gates[domain]
end

-- Has the gate stored, and kept until at least GATE_IDLE after the time `past`.
function keep_gate_until(gate, past)
  gate.gone = nil
  gate.expires = math.max(gate.expires or now + GATE_IDLE, past + GATE_IDLE)
end

-- Lets no request start for the milliseconds that a Retry-After has asked for, if it has.
function obey_retry_after(gate, wait)
  if not wait then return end
  gate.quiet = math.max(gate.quiet or 0, now + wait)
  keep_gate_until(gate, gate.quiet)
end

function has_work_on(id, domain)
  local crawl = find_crawl(id)
  local domain_record = crawl and crawl.record.state == 'running' and find_domain(crawl, domain)
  return domain_record and domain_record.open > 0
end

-- When the gate next opens, the requests in flight, and the strictest delay and cap of its live parties.
function gate_state(gate, domain, id, delay, cap)
  local flight = 0
  for other, party in pairs(gate.parties) do
    if other == id then
      flight = flight + party.flight
    elseif party.stays and party.stays > now or not party.stays and has_work_on(other, domain) then
      flight, delay, cap = flight + party.flight, math.max(delay, party.delay), math.min(cap, party.cap)
    elseif party.flight > 0 and find_crawl(other) then
      flight = flight + party.flight
    else
      gate.parties[other] = nil
    end
  end
  local last = math.max(gate.last, flight > 0 and gate.unconfirmed or 0)
  return math.max(last + math.max(gate.gap, delay), gate.quiet or 0), flight, delay, cap
end

-- A party that can leave a crowded gate: the last in line of those with nothing in flight, but never the strictest.
local function evictable_party(gate)
  local count, slowest, narrowest, evicted = 0, nil, nil, nil
  for _, party in pairs(gate.parties) do
    count = count + 1
    if not slowest or party.delay > slowest.delay then slowest = party end
    if not narrowest or party.cap < narrowest.cap then narrowest = party end
  end
  if count < MAX_PARTIES then return nil end
  for id, party in pairs(gate.parties) do
    local can_leave = party.flight == 0 and party ~= slowest and party ~= narrowest
    if can_leave and (not evicted or party.served > gate.parties[evicted].served) then evicted = id end
  end
  return evicted
end

function join_gate(gate, id, delay, cap)
  local party = gate.parties[id]
  if not party then
    local evicted = evictable_party(gate)
    if evicted then gate.parties[evicted] = nil end
    -- In a crowd it may have had a turn just now, so it goes to the end of the line.
    party = {flight = 0, served = evicted and now or 0}
    gate.parties[id] = party
  end
  party.delay, party.cap = delay, cap
  keep_gate_until(gate, gate.last + delay)
  return party
end

-- Moves a domain that a crawl has scheduled forward to `at`. Returns whether the crawl is waiting for this gate.
local function wake_crawl(id, domain, at)
  local crawl = find_crawl(id)
  if not crawl or crawl.record.state ~= 'running' or is_frozen(crawl) then return false end
  for _, index in ipairs(DOMAIN_INDEXES) do
    if call('ZSCORE', crawl.prefix .. index, domain) then
      call('ZADD', crawl.prefix .. index, 'LT', at, domain)
      dispatch_by(crawl, at - AHEAD)
      return true
    end
  end
  return false
end

-- Parties take turns. Returns when to ask again if the next start is another's, or nil.
function wait_for_turn(gate, domain, id, opens)
  local mine = gate.parties[id]
  mine.served = math.min(mine.served, now + AHEAD)
  local kept_until = math.max(opens, gate.freed or 0) + GRACE
  for other, party in pairs(gate.parties) do
    if other ~= id and party.served < mine.served and party.flight <= mine.flight then
      if party.stays and (party.waits or 0) > now or not party.stays and wake_crawl(other, domain, opens) then
        if now < kept_until then return kept_until end
        party.served = now + 5000 -- it let its turn pass, so nobody waits for it for a while
      end
    end
  end
end

function wake_other_crawls(gate, domain, id)
  for other, party in pairs(gate.parties) do
    if other ~= id and not party.stays then wake_crawl(other, domain, math.max(now, gate.last + gate.gap)) end
  end
end

-- Records that a party starts a request at `start`.
function pass_gate(gate, domain, id, start, delay)
  gate.last, gate.gap, gate.parties[id].served, gate.unconfirmed = start, delay, start, nil
  keep_gate_until(gate, start + delay)
  wake_other_crawls(gate, domain, id)
end

function is_unconfirmed(gate, claim)
  return gate.unconfirmed == claim.start + UNCONFIRMED
end

-- Records that a claim's request was sent `ago` milliseconds ago. With no `ago`, it was not sent after its start.
function confirm_sent(gate, claim, ago)
  if is_unconfirmed(gate, claim) then gate.unconfirmed = nil end
  -- The clock is rounded down, which must not shorten a delay.
  if ago then gate.last = math.max(gate.last, now - ago + (gate.gap > 0 and 1 or 0)) end
end

local function other_domains_have_work(crawl, domain)
  if crawl.record.active > 1 or crawl.record.busy_elsewhere then return true end
  for _, id in ipairs(call('ZRANGE', keys.AGENDA, 0, 31)) do
    local other = id ~= crawl.id and find_crawl(id)
    if other and other.record.state == 'running' and other.record.active > (has_work_on(id, domain) and 1 or 0) then
      return true
    end
  end
  return false
end

-- Returns a crawl's own delay on a domain, and its cap on requests in flight there.
function politeness(crawl, domain)
  local limits = crawl.limits
  local domain_record = find_domain(crawl, domain) or NOTHING
  local own = limits.overrides and load_record(crawl.prefix .. 'spec', 'terms ' .. domain) or NOTHING
  local delay = own.delay or domain_record.outside and math.max(limits.delay, limits.outside_delay) or limits.delay
  return math.max(delay, domain_record.crawl_delay or 0), own.cap or limits.cap
end

-- A crawl that waits for a gate in use must be a party to it. Otherwise a laxer one, which never leaves the gate shut
-- for long enough, would neither obey this one's delay and cap nor ever give it a turn.
function wait_at_gate(crawl, domain)
  local gate = load_gate(domain)
  if not gate.gone and crawl.record.state == 'running' then join_gate(gate, crawl.id, politeness(crawl, domain)) end
end

-- Stores a `Pace` of leases.py, unless the gate has a later one.
function set_pace(gate, pace)
  local old = gate.pace
  if old and (pace.cut < old.cut or pace.cut == old.cut and pace.step <= old.step) then return end
  gate.pace, pace.opens = pace, pace.pause and now + pace.pause
  keep_gate_until(gate, pace.opens or now)
end

-- When a crawl may next start a request on a domain, how many it may start then, and the delay that holds.
-- If it may start any, the requests in flight follow.
function next_start(crawl, domain, unshared)
  local gate = load_gate(domain)
  local opens, flight, delay, cap = gate_state(gate, domain, crawl.id, politeness(crawl, domain))
  local pace = not crawl.limits.fixed_pace and gate.pace
  if pace then
    delay, cap = math.max(delay, pace.delay or 0), math.min(cap, pace.cap or cap)
    opens = math.max(opens, gate.last + delay, pace.opens or 0)
  end
  local half = math.max(1, math.floor(fleet().slots / 2))
  if cap > half and not unshared and not fleet().pinned[domain] and other_domains_have_work(crawl, domain) then
    cap = half
  end
  if gate.unconfirmed and flight > 0 then return now + FULL_POLL, 0, delay end
  local room = math.min(cap - flight, budget_left(crawl, domain))
  if room <= 0 then return math.max(opens, now + FULL_POLL), 0, delay end
  return opens, delay > 0 and 1 or room, delay, flight
end
