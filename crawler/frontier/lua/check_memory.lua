#!lua flags=allow-oom
-- Records Redis's memory limit for the other scripts. When memory is short, it looks at the next few crawls, stopped
-- ones too, and trims what has been read. `stated` is a limit from the settings. `wanted` is what seeds would add.
-- Arguments: stated, wanted.
-- Reply: packed {used, limit, fits, has_more}. The limit is 0 if there is none, and nil if it is unknown.

local STEPS = 10 -- through the list of crawls in a second, however many workers ask

local used, limit = measure_memory()
local before = load_record(keys.USAGE)
local stated = args.stated or args.wanted and before and before.stated or nil
if stated and (not limit or limit == 0 or stated < limit) then limit = stated end
if not used or not limit or limit == 0 then
  if before then call('DEL', keys.USAGE) end
  return cmsgpack.pack({used = used, limit = used and limit, fits = true})
end

local usage = load_record(keys.USAGE, nil, function() return {cursor = '0'} end)
usage.limit, usage.stated, usage.expires, usage.slots = limit, stated, now + SILENCE, fleet().slots
usage.used, usage.measured = used, now
local wanted = args.wanted or 0
local fits = wanted <= math.max(SEEDS_SHARE * limit - used, small_size())

local has_more = false
if usage.second ~= clock[1] then usage.second, usage.steps = clock[1], 0 end
if is_past(TRIM_SHARE) and usage.steps < STEPS or not fits and wanted < SEEDS_SHARE * limit then
  usage.steps = usage.steps + 1
  usage.used = math.max(used, TRIM_SHARE * limit) -- for seeds that do not fit, the logs are trimmed early
  local cursor, members = unpack(call('ZSCAN', keys.CRAWLS, usage.cursor, 'COUNT', 50))
  local trimmed = 0
  for i = 1, #members, 2 do
    local crawl = find_crawl(members[i])
    if crawl and crawl.record.log_bytes > 0 and crawl.record.format <= keys.FORMAT and not is_frozen(crawl) then
      local size = crawl.record.log_bytes
      has_more = update_room(crawl)
      trimmed = trimmed + size - crawl.record.log_bytes
      has_more = has_more or trimmed > 8 * 2 ^ 20 -- as much as one script should read
      if has_more then break end
    end
  end
  if not has_more then usage.cursor = cursor end
  usage.used, has_more = used, has_more or cursor ~= '0'
end
return save_and_reply(cmsgpack.pack({used = used, limit = limit, fits = fits, has_more = has_more}))
