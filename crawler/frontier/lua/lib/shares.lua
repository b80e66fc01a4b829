-- How the fleet's slots are shared out. A free slot goes to the tenant that holds the fewest, and then to its crawl
-- that holds the fewest. Among equals it goes to the one that has been in line longest, and that one keeps its place
-- for a whole turn: so small crawls finish one after another, and large ones take turns.
-- A crawl's standing is what this is decided by: its `tenant`, the slots that it has `held`, its `place` and its `id`.

TURN = 5000 -- the milliseconds of one slot's time that make a turn

-- The texts of one tenant's standings sort in the order in which they are served.
function write_standing(standing)
  return string.format('%s\t%06d %013d %s', standing.tenant, standing.held, standing.place, standing.id)
end

function read_standing(text)
  local tenant, held, place, id = text:match('^(.*)\t(%d+) (%d+) (%S+)$')
  return {tenant = tenant, held = tonumber(held), place = tonumber(place), id = id, text = text}
end

-- Returns the text of the tenant's first standing in the line for slots, or of the first one after `after`.
function next_in_line(tenant, after)
  return call('ZRANGE', keys.LINE, '(' .. (after or tenant .. '\t'), '(' .. tenant .. '\n', 'BYLEX', 'LIMIT', 0, 1)[1]
end

function remove_from_line(text)
  local tenant = read_standing(text).tenant
  call('ZREM', keys.LINE, text)
  if not next_in_line(tenant) then call('ZREM', keys.TENANTS, tenant) end
end

-- Puts a crawl in the line for slots at this standing, or with none takes it out.
function set_in_line(crawl, standing)
  local old, new = crawl.record.in_line, standing and write_standing(standing)
  if new and call('ZADD', keys.LINE, 0, new) == 1 then
    call('ZADD', keys.TENANTS, 'NX', standing.place, standing.tenant)
  end
  if old and old ~= new then remove_from_line(old) end
  crawl.record.in_line = new
end

-- Sends a crawl and its tenant to the end of the line.
function end_turn(crawl)
  crawl.record.place, crawl.record.turn_used = now, nil
  call('ZADD', keys.TENANTS, 'XX', now, crawl.limits.tenant or '')
end

-- Takes a crawl that has stopped out of the sharing.
function withdraw(crawl)
  local record = crawl.record
  set_in_line(crawl, nil)
  end_turn(crawl)
  call('HDEL', keys.HOLDERS, crawl.id)
  record.must_yield, record.counted_at, record.share, record.crowded_until = nil, nil, nil, nil
end

-- If a dispatcher has asked the crawl for a slot, sends this batch to wait for another. Returns whether it did.
function yield_slot(crawl, batch)
  if not crawl.record.must_yield then return false end
  crawl.record.must_yield = nil
  schedule_batch(crawl, batch, now)
  announce_free_slot(crawl)
  return true
end
