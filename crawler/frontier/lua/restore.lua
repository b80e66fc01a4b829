#!lua
-- One step in bringing to life a crawl whose keys a checkpoint has just filled. ARGV[2] is its record.
-- While it has batches, a step moves some of their entries back to the frontier, and returns the record for the next.
-- The last step stores the record and returns nothing. A crawl that was paused or stopped runs.

local STEP = 100

if find_crawl(args.crawl) then return nil end
load(K.crawl .. args.crawl, nil, function() return cmsgpack.unpack(ARGV[2]) end)
local c = find_crawl(args.crawl)
local r = c.r

local id = call('SRANDMEMBER', c.key .. 'batches')
if id then
  local b = find_batch(id)
  if not b then return redis.error_reply('ERR a batch of ' .. r.name .. ' was dropped; restore it again') end
  local rest = math.max(0, b.size - STEP)
  for index = rest + 1, b.size do
    local domain, entry = take_row(c, b, index)
    if domain then requeue(c, domain, entry) end
  end
  b.size = rest
  if rest == 0 then
    -- The gates were not saved, so there is no place at one to give back.
    if b.claim then b.claim.gate = nil end
    dissolve(c, b)
  end
  schedule_touched(c)
  local record = cmsgpack.pack(r)
  r.gone = true
  write_records()
  for part in PARTS:gmatch('%S+') do call('EXPIRE', c.key .. part, args.draft_life) end
  return record
end

if call('EXISTS', args.memory) == 1 then
  call('UNLINK', K.memory .. r.name) -- RENAME would free it while Redis waits
  call('RENAME', args.memory, K.memory .. r.name)
  call('EXPIRE', K.memory .. r.name, args.memory_life)
end
-- A new epoch makes workers forget which URLs they knew to be seen.
r.hold, r.epoch, r.revision, r.flight, r.state = nil, now, now, 0, 'stopped'
call('SET', K.name .. r.name, c.id)
run(c)
settle(c)
return done(nil)
