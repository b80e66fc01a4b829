-- An origin's circuit lives in its domain's gate. It is open while it has `probe_at`.

local PROBES = 5
local MAX_CIRCUITS = 100 -- each lease reads the whole gate, and a domain may have any number of failing hosts

local function make_room(circuits)
  local count, stalest, since = 0, nil, NEVER
  for origin, circuit in pairs(circuits) do
    count = count + 1
    if (circuit.probe_at or 0) < since then stalest, since = origin, circuit.probe_at or 0 end
  end
  if count >= MAX_CIRCUITS then circuits[stalest] = nil end
end

-- A probe that was made must settle something, or probes would go on for ever. A host that asks for quiet is alive.
local function health_of(claim, report)
  if report.health or not claim.probe or not report.serial or report.unsent then return report.health end
  return report.quiet and 'up' or 'down'
end

-- Returns whether the origin may have been waiting for this news.
local function note_health(c, gate, claim, health)
  local circuit = gate.circuits[claim.origin]
  if circuit and claim.probe then circuit.probing = nil end
  if health == 'up' then
    gate.circuits[claim.origin] = nil
    if circuit and circuit.probe_at then return true end
  elseif health == 'down' and c.terms.threshold > 0 then
    if not circuit then
      if claim.tried then return claim.probe end
      make_room(gate.circuits)
      circuit = {failures = 0, probes = 0}
      gate.circuits[claim.origin] = circuit
    end
    if claim.probe and circuit.probe_at then
      circuit.probes, circuit.failed_at, circuit.probe_at = circuit.probes + 1, now, now + c.terms.cooldown
    elseif not circuit.probe_at and not claim.tried then
      circuit.failures = circuit.failures + 1
      if circuit.failures >= c.terms.threshold then circuit.probe_at = now + c.terms.cooldown end
    end
    keep_gate(gate, circuit.probe_at or now)
  end
  return claim.probe
end

-- 'closed', 'probe', 'given-up', or 'open' and when to look again.
local function circuit_state(c, gate, origin, o)
  local circuit = gate.circuits[origin]
  if not circuit or not circuit.probe_at or c.terms.threshold == 0 then
    o.waits_since = nil
    return 'closed'
  end
  -- URLs that came after the last failed probe get one more, so that `retry` can succeed once the host is back.
  if circuit.probes >= PROBES and o.waits_since and o.waits_since <= circuit.failed_at then
    o.waits_since = nil
    return 'given-up'
  end
  o.waits_since = o.waits_since or now
  if (circuit.probing or 0) > now then return 'open', now + GRACE end
  if circuit.probe_at > now then return 'open', circuit.probe_at end
  return 'probe'
end
