-- A domain's budget of pages. Each of its leased entries may yet become a page, and so reserves one.

function is_budget_spent(crawl, domain)
  local most = crawl.limits.max_per_domain
  return most and (load_domain(crawl, domain).pages or 0) >= most
end

-- How many more entries of the domain may be leased. Once the budget is spent, one lease sets them aside.
function budget_left(crawl, domain)
  local most = crawl.limits.max_per_domain
  local domain_record = most and find_domain(crawl, domain)
  if not domain_record then return NEVER end
  if is_budget_spent(crawl, domain) then return 1 end
  return most - (domain_record.pages or 0) - (domain_record.open - domain_record.queued)
end

-- Ends up to `most` of an origin's queued entries, by moving them to the table that features/domain_budget.py reads.
-- Returns how many they were.
function set_aside(crawl, domain, origin, most)
  local queue, from, to = crawl.prefix .. 'queue', prefix_range(queue_prefix(crawl, domain, origin))
  local entries = take_entries(crawl, origin, call('ZRANGE', queue, from, to, 'BYLEX', 'LIMIT', 0, most), most)
  local rows, by_depth = {}, {}
  for n, entry in ipairs(entries) do
    local _, depth = read_entry(entry)
    rows[2 * n - 1], rows[2 * n], by_depth[depth] = '0', origin .. entry:sub(#origin + 16), (by_depth[depth] or 0) + 1
  end
  call_with('ZADD', crawl.prefix .. 'over-budget', rows)
  crawl.record.tables = crawl.record.tables or {}
  crawl.record.tables['over-budget'] = true
  count_queued(crawl, domain, -#entries)
  for depth, n in pairs(by_depth) do count_open(crawl, domain, origin, depth, -n) end
  return #entries
end
