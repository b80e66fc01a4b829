-- The item log.

local TRIM_BYTES = 8 * 2 ^ 20 -- in one script: an entry has to be read for its size
local TRIM_ENTRIES = 200

function append_log(crawl, count, items, exchanges)
  local record = crawl.record
  -- Readers size their reads by the largest entry. In a log from before it was recorded, one entry may be all of it.
  record.largest_entry = math.max(record.largest_entry or record.log_bytes, #items + #exchanges)
  record.items, record.entries = record.items + count, record.entries + 1
  record.log_bytes = record.log_bytes + #items + #exchanges
  local id = string.format('%d-%d', record.items, record.entries)
  -- After a failover, other entries may take the place of the last ones. A reader notices that by their stamps.
  local stamps = digits(record.stamp or 0) .. ' ' .. digits(now)
  call('XADD', crawl.prefix .. 'log', id, 'items', items, 'exchanges', exchanges, 'stamps', stamps)
  record.stamp = now
end

-- Says whether the entry that a cursor stands behind is still the one that its subscriber has read.
function is_in_log(crawl, cursor)
  local record = crawl.record
  if (cursor.stamp or 0) == 0 or cursor.entry <= record.trimmed_entries then return true end
  if cursor.entry >= record.entries then return cursor.entry == record.entries and cursor.stamp == record.stamp end
  local id = string.format('%d-%d', cursor.items, cursor.entry)
  local entry = call('XRANGE', crawl.prefix .. 'log', id, id)[1]
  return entry and tonumber((entry[2][6] or ''):match('%d+$')) == cursor.stamp
end

-- Returns how many entries every live subscriber has read, or nil if there is none. Then how many are in every file
-- that a command has yet to complete, and how many in the longest that is whole.
function entries_read(crawl)
  local read, written, whole = crawl.limits.stores and crawl.record.entries or nil, NEVER, 0
  local cursors = call('HGETALL', crawl.prefix .. 'cursors')
  for i = 1, #cursors, 2 do
    local cursor = cmsgpack.unpack(cursors[i + 1])
    if cursor.live_until > now then read = math.min(read or NEVER, cursor.entry) end
    if cursors[i]:find('^file ') and not cursor.whole then written = math.min(written, cursor.entry) end
    if cursor.whole then whole = math.max(whole, cursor.entry) end
  end
  return read, written, whole
end

-- Drops some of the first `read` entries, until the log takes `size` bytes. Returns whether more could be dropped.
local function drop_entries(crawl, read, size)
  local record = crawl.record
  local target = math.max(size, record.log_bytes - TRIM_BYTES)
  for _ = 1, math.min(TRIM_ENTRIES, read - record.trimmed_entries) do
    if record.log_bytes <= target then break end
    local id, fields = unpack(call('XRANGE', crawl.prefix .. 'log', '-', '+', 'COUNT', 1)[1])
    record.log_bytes = record.log_bytes - #fields[2] - #fields[4]
    record.trimmed_items, record.trimmed_entries = tonumber(id:match('^%d+')), record.trimmed_entries + 1
    call('XTRIM', crawl.prefix .. 'log', 'MAXLEN', record.entries - record.trimmed_entries)
  end
  return record.log_bytes > size and read > record.trimmed_entries
end

-- Past the budget, drops what every subscriber has read. What cannot be dropped holds the crawl back.
-- When Redis is short of memory, `keep` is a smaller budget, which holds for a stopped crawl too, and under which
-- subscribers that have left still count as having read. Returns whether more could be dropped at once.
function trim_log(crawl, keep)
  local record, budget, has_more = crawl.record, crawl.limits.log_budget, false
  if record.log_bytes > budget and record.state ~= 'stopped' then
    has_more = drop_entries(crawl, entries_read(crawl) or 0, budget)
  end
  if keep and record.log_bytes > keep and not has_more then
    local read, written, whole = entries_read(crawl)
    has_more = drop_entries(crawl, math.min(read or math.max(record.read_entries or 0, whole), written), keep)
  end
  local full = record.log_bytes > budget or nil
  if full ~= record.log_full then dispatch_by(crawl, now) end
  record.log_full = full
  return has_more
end
