-- An origin's circuit lives in its domain's gate. It is open while it has `probe_at`.

PROBES = 5
local MAX_CIRCUITS = 100 -- each lease reads the whole gate, and a domain may have any number of failing hosts

local function evict_circuit(circuits)
  local count, stalest, since = 0, nil, NEVER
  for origin, circuit in pairs(circuits) do
    count = count + 1
    if (circuit.probe_at or 0) < since then stalest, since = origin, circuit.probe_at or 0 end
  end
  if count >= MAX_CIRCUITS then circuits[stalest] = nil end
end

-- Returns a request's health. A probe that was sent and says nothing of it counts as 'down', or probes would never end.
function health_of(claim, report)
  if report.health or not claim.probe or not report.serial or report.unsent then return report.health end
  return report.quiet and 'up' or 'down' -- a host that sends Retry-After is alive
end

-- Counts a request's result, 'up' or 'down', in its origin's circuit. Returns whether to unblock the origin.
function update_circuit(crawl, gate, claim, health)
  local circuit = gate.circuits[claim.origin]
  if circuit and claim.probe then circuit.probing = nil end
  if health == 'up' then
    gate.circuits[claim.origin] = nil
    if circuit and circuit.probe_at then return true end
  elseif health == 'down' and crawl.limits.threshold > 0 then
    if not circuit then
      if claim.tried then return claim.probe end
      evict_circuit(gate.circuits)
      circuit = {failures = 0, probes = 0}
      gate.circuits[claim.origin] = circuit
    end
    if claim.probe and circuit.probe_at then
      circuit.probes, circuit.failed_at, circuit.probe_at = circuit.probes + 1, now, now + crawl.limits.cooldown
    elseif not circuit.probe_at and not claim.tried then
      circuit.failures = circuit.failures + 1
      if circuit.failures >= crawl.limits.threshold then circuit.probe_at = now + crawl.limits.cooldown end
    end
    keep_gate_until(gate, circuit.probe_at or now)
  end
  return claim.probe
end

-- 'closed', 'probe', 'given-up', or 'open' and when to look again.
function circuit_state(crawl, gate, origin, origin_record)
  local circuit = gate.circuits[origin]
  if not circuit or not circuit.probe_at or crawl.limits.threshold == 0 then
    origin_record.waits_since = nil
    return 'closed'
  end
  -- URLs that came after the last failed probe get one more, so that `retry` can succeed once the host is back.
  if circuit.probes >= PROBES and origin_record.waits_since and origin_record.waits_since <= circuit.failed_at then
    origin_record.waits_since = nil
    return 'given-up'
  end
  origin_record.waits_since = origin_record.waits_since or now
  if (circuit.probing or 0) > now then return 'open', now + GRACE end
  if circuit.probe_at > now then return 'open', circuit.probe_at end
  return 'probe'
end
