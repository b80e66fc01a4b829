-- Takes in what other shards have posted.

local LOGGED_ITEMS = 100000 -- so many are remembered however long ago they came, since a crawl may have been paused

local function log_items(crawl, parcel)
  if parcel.count == 0 and parcel.exchanges == '' then return end
  append_log(crawl, parcel.count, parcel.items, parcel.exchanges)
  local key, scores = crawl.prefix .. 'logged', {}
  for n, mark in ipairs(parcel.marks) do scores[2 * n - 1], scores[2 * n] = digits(now), mark end
  call_with('ZADD', key, scores)
  local surplus = call('ZCARD', key) - LOGGED_ITEMS
  local old = surplus > 0 and math.min(surplus, call('ZCOUNT', key, '-inf', now - RETENTION)) or 0
  if old > 0 then call('ZREMRANGEBYRANK', key, 0, math.min(old, 2 * #parcel.marks) - 1) end
end

-- Takes in each `Parcel` of cluster/records.py that follows the last one from its source, so none is taken twice.
-- Returns whether Redis had room for them.
function receive_parcels(crawl, parcels)
  if parcels[1] and crawl.record.state == 'running' and is_past(FULL_SHARE) then return false end
  local received, found = load_relay(crawl).received, {groups = {}, writes = {}, marks = {}}
  for _, parcel in ipairs(parcels) do
    if received[parcel.source + 1] == parcel.after then
      received[parcel.source + 1] = parcel.id
      local lists = parcel.found and cmsgpack.unpack(parcel.found) or NOTHING
      for _, group in ipairs(lists.groups or NOTHING) do table.insert(found.groups, group) end
      for _, write in ipairs(lists.writes or NOTHING) do table.insert(found.writes, write) end
      for _, grant in ipairs(lists.grants or NOTHING) do found.marks[grant[1]] = grant[2] end
      if parcel.items then log_items(crawl, parcel) end
    end
  end
  admit(crawl, found)
  if found.groups[1] then dispatch_by(crawl, now) end
  crawl.expiring = crawl.expiring or crawl.record.expires
  return true
end

-- Drops the parcels that were delivered long enough ago, or all that were if Redis is short of memory.
-- `delivered` has the id of the last one that each shard has taken.
function trim_outboxes(crawl, delivered)
  local relay, is_short = load_relay(crawl), is_past(TRIM_SHARE)
  if not is_short and now < (relay.trimmed_at or 0) + SILENCE then return end
  relay.trimmed_at = now
  for place, id in ipairs(delivered) do
    local time = tonumber(id:match('^%d+'))
    local least = is_short and time or math.min(time, now - RETENTION)
    if time > 0 then call('XTRIM', outbox_key(crawl, place - 1), 'MINID', digits(least)) end
  end
end

-- Once a crawl has stopped, all has been delivered. Call it after the crawl's other keys have got their expiry.
function expire_outboxes(crawl)
  for shard = 0, crawl.record.shards - 1 do call('PEXPIRE', outbox_key(crawl, shard), RETENTION, 'LT') end
end
