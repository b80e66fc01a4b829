-- The gate: one record for each domain, shared by every crawl and by applications' limiters. Each is a party to it.

local AHEAD = 50 -- a slot may claim a start this far ahead, so that slots do not race for it when it comes
local GRACE = 250 -- how long an open gate is kept for the party whose turn it is
local FULL_POLL = 1000 -- a release reschedules a full gate; this is for a cap that was lifted in some other way
local GATE_IDLE = 60000
-- A request leaves some time after its start: there may be a middleware, a handshake, or a busy worker. A gate with a
-- delay stays shut until it is told when that was, or the lease ends. This long is only a safety net.
local UNCONFIRMED = 300000
local MAX_PARTIES = 16 -- each lease looks every party's crawl up, and any number of crawls may share a domain

local function gate_of(domain)
  local key = K.gate .. domain
  -- Reading must leave no key behind, so a new gate counts as gone until `keep_gate` is called.
  return load(key, nil, function() return {gone = true, last = 0, gap = 0, parties = {}, circuits = {}} end)
end

local function keep_gate(gate, past)
  gate.gone = nil
  gate.expires = math.max(gate.expires or now + GATE_IDLE, past + GATE_IDLE)
end

local function has_work_on(id, domain)
  local c = find_crawl(id)
  local d = c and c.r.state == 'running' and load(c.key .. 'domains', domain)
  return d and d.open > 0
end

-- When the gate next opens, the requests in flight, and the strictest delay and cap of its live parties.
local function gate_state(gate, domain, id, delay, cap)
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
local function spare_party(gate)
  local count, slowest, narrowest, spare = 0, nil, nil, nil
  for _, party in pairs(gate.parties) do
    count = count + 1
    if not slowest or party.delay > slowest.delay then slowest = party end
    if not narrowest or party.cap < narrowest.cap then narrowest = party end
  end
  if count < MAX_PARTIES then return nil end
  for id, party in pairs(gate.parties) do
    local can_leave = party.flight == 0 and party ~= slowest and party ~= narrowest
    if can_leave and (not spare or party.served > gate.parties[spare].served) then spare = id end
  end
  return spare
end

local function join_gate(gate, id, delay, cap)
  local party = gate.parties[id]
  if not party then
    local spare = spare_party(gate)
    if spare then gate.parties[spare] = nil end
    -- In a crowd it may have had a turn just now, so it goes to the end of the line.
    party = {flight = 0, served = spare and now or 0}
    gate.parties[id] = party
  end
  party.delay, party.cap = delay, cap
  keep_gate(gate, gate.last + delay)
  return party
end

-- Moves a domain that a crawl has scheduled forward to `at`. Returns whether the crawl is waiting for this gate.
local function call_crawl(id, domain, at)
  local c = find_crawl(id)
  if not c or c.r.state ~= 'running' or is_held(c) then return false end
  for _, index in ipairs({'own', 'ready'}) do
    if call('ZSCORE', c.key .. index, domain) then
      call('ZADD', c.key .. index, 'LT', at, domain)
      attend(c, at - AHEAD)
      return true
    end
  end
  return false
end

-- Parties take turns. Returns when to ask again if the next start is another's, or nil.
local function others_turn(gate, domain, id, opens)
  local mine = gate.parties[id]
  mine.served = math.min(mine.served, now + AHEAD)
  local kept_until = math.max(opens, gate.freed or 0) + GRACE
  for other, party in pairs(gate.parties) do
    if other ~= id and party.served < mine.served and party.flight <= mine.flight then
      if party.stays and (party.waits or 0) > now or not party.stays and call_crawl(other, domain, opens) then
        if now < kept_until then return kept_until end
        party.served = now + 5000 -- it let its turn pass, so nobody waits for it for a while
      end
    end
  end
end

local function call_others(gate, domain, id)
  for other, party in pairs(gate.parties) do
    if other ~= id and not party.stays then call_crawl(other, domain, math.max(now, gate.last + gate.gap)) end
  end
end

local function pass_gate(gate, domain, id, start, delay)
  gate.last, gate.gap, gate.parties[id].served, gate.unconfirmed = start, delay, start, nil
  keep_gate(gate, start + delay)
  call_others(gate, domain, id)
end

local function is_unconfirmed(gate, claim)
  return gate.unconfirmed == claim.start + UNCONFIRMED
end

-- A claim's request left `ago` milliseconds ago. Without that, nothing left after its start.
local function confirm(gate, claim, ago)
  if is_unconfirmed(gate, claim) then gate.unconfirmed = nil end
  -- The clock is rounded down, which must not shorten a delay.
  if ago then gate.last = math.max(gate.last, now - ago + (gate.gap > 0 and 1 or 0)) end
end

local function other_domains_have_work(c, domain)
  if c.r.active > 1 then return true end
  for _, id in ipairs(call('ZRANGE', K.agenda, 0, 31)) do
    local other = id ~= c.id and find_crawl(id)
    if other and other.r.state == 'running' and other.r.active > (has_work_on(id, domain) and 1 or 0) then
      return true
    end
  end
  return false
end

-- A crawl's own delay and cap on a domain.
local function manners(c, domain)
  local terms = c.terms
  local d = load(c.key .. 'domains', domain) or {}
  local own = terms.overrides and load(c.key .. 'spec', 'terms ' .. domain) or {}
  local delay = own.delay or d.outside and math.max(terms.delay, terms.outside_delay) or terms.delay
  return math.max(delay, d.crawl_delay or 0), own.cap or terms.cap
end

-- A crawl that waits for a gate in use must be a party to it. Otherwise a laxer one, which never leaves the gate shut
-- for long enough, would neither obey this one's manners nor ever give it a turn.
local function wait_at_gate(c, domain)
  local gate = gate_of(domain)
  if not gate.gone and c.r.state == 'running' then join_gate(gate, c.id, manners(c, domain)) end
end

-- When a crawl may next start a request on a domain, how many it may start then, and the delay that holds.
local function next_start(c, domain, unshared)
  local opens, flight, delay, cap = gate_state(gate_of(domain), domain, c.id, manners(c, domain))
  local half = math.max(1, math.floor(fleet().slots / 2))
  if cap > half and not unshared and not fleet().pinned[domain] and other_domains_have_work(c, domain) then
    cap = half
  end
  if gate_of(domain).unconfirmed and flight > 0 then return now + FULL_POLL, 0, delay end
  if flight >= cap then return math.max(opens, now + FULL_POLL), 0, delay end
  return opens, delay > 0 and 1 or cap - flight, delay
end
