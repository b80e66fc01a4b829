-- The item log.

local TRIM_BYTES = 8 * 2 ^ 20 -- in one script: an entry has to be read for its size

function append_log(crawl, count, items, exchanges)
  local record = crawl.record
  record.items, record.entries = record.items + count, record.entries + 1
  record.log_bytes = record.log_bytes + #items + #exchanges
  local id = string.format('%d-%d', record.items, record.entries)
  call('XADD', crawl.prefix .. 'log', id, 'items', items, 'exchanges', exchanges)
end

-- Past the budget, drops what every subscriber has read. What cannot be dropped holds the crawl back.
function trim_log(crawl)
  local record = crawl.record
  if record.log_bytes > crawl.limits.log_budget then
    local read = crawl.limits.stores and record.entries or nil
    for _, raw in ipairs(call('HVALS', crawl.prefix .. 'cursors')) do
      local cursor = cmsgpack.unpack(raw)
      if cursor.live_until > now then read = math.min(read or NEVER, cursor.entry) end
    end
    local target = math.max(crawl.limits.log_budget, record.log_bytes - TRIM_BYTES)
    for _ = 1, math.min(200, (read or 0) - record.trimmed_entries) do
      if record.log_bytes <= target then break end
      local id, fields = unpack(call('XRANGE', crawl.prefix .. 'log', '-', '+', 'COUNT', 1)[1])
      record.log_bytes = record.log_bytes - #fields[2] - #fields[4]
      record.trimmed_items, record.trimmed_entries = tonumber(id:match('^%d+')), record.trimmed_entries + 1
      call('XTRIM', crawl.prefix .. 'log', 'MAXLEN', record.entries - record.trimmed_entries)
    end
  end
  local full = record.log_bytes > crawl.limits.log_budget or nil
  if full ~= record.log_full then dispatch_by(crawl, now) end
  record.log_full = full
end
