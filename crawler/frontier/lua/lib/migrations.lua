-- The steps that bring a crawl from each format to the next. Only a worker's scripts run them: a command leaves the
-- format as it is, since workers refuse a crawl that is newer than they are. A script is atomic, so a step is too.

local steps = {
  [1] = function(crawl)
    -- The batches' pages are in a form that is no longer read. take_batch.lua has them fetched again.
    for _, id in ipairs(call('SMEMBERS', crawl.prefix .. 'batches')) do call('UNLINK', keys.DATA .. id) end
    for _, name in ipairs(keys.FORMAT_1_TABLES) do
      if call('EXISTS', crawl.prefix .. name) == 0 then crawl.record.tables[name] = nil end
    end
    crawl.limits.changed_only = nil
    local ready = crawl.prefix .. 'ready'
    if call('EXISTS', ready) == 1 then call('RENAME', ready, crawl.prefix .. 'unproven') end
  end,
}

-- Gives an older record the fields that the scripts now read. Older workers pass over them, so they may be stored.
function add_missing_fields(record)
  if record.format > 1 then return end
  record.tables, record.terms.closes = record.tables or {}, record.terms.closes or record.terms.changed_only
  for _, name in ipairs(keys.FORMAT_1_TABLES) do record.tables[name] = true end
end

-- Brings a crawl that may be changed to the present format, and returns it.
function migrate(crawl)
  for format = crawl.record.format, keys.FORMAT - 1 do
    steps[format](crawl)
    crawl.record.format = format + 1
  end
  return crawl
end
