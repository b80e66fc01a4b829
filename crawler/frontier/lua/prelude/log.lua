-- The item log.

local TRIM_BYTES = 8 * 2 ^ 20 -- in one script: an entry has to be read for its size

local function append_log(c, count, items, exchanges)
  local r = c.r
  r.items, r.entries, r.log_bytes = r.items + count, r.entries + 1, r.log_bytes + #items + #exchanges
  call('XADD', c.key .. 'log', string.format('%d-%d', r.items, r.entries), 'items', items, 'exchanges', exchanges)
end

-- Past the budget, drops what every subscriber has read. What cannot be dropped holds the crawl back.
local function trim_log(c)
  local r = c.r
  if r.log_bytes > c.terms.log_budget then
    local read = c.terms.stores and r.entries or nil
    for _, raw in ipairs(call('HVALS', c.key .. 'cursors')) do
      local cursor = cmsgpack.unpack(raw)
      if cursor.live_until > now then read = math.min(read or NEVER, cursor.entry) end
    end
    local target = math.max(c.terms.log_budget, r.log_bytes - TRIM_BYTES)
    for _ = 1, math.min(200, (read or 0) - r.trimmed_entries) do
      if r.log_bytes <= target then break end
      local id, fields = unpack(call('XRANGE', c.key .. 'log', '-', '+', 'COUNT', 1)[1])
      r.log_bytes = r.log_bytes - #fields[2] - #fields[4]
      r.trimmed_items, r.trimmed_entries = tonumber(id:match('^%d+')), r.trimmed_entries + 1
      call('XTRIM', c.key .. 'log', 'MAXLEN', r.entries - r.trimmed_entries)
    end
  end
  local full = r.log_bytes > c.terms.log_budget or nil
  if full ~= r.log_full then attend(c, now) end
  r.log_full = full
end
