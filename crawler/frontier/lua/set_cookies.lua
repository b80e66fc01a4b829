#!lua
-- Merges changes into a domain's cookie jar. The domain's version moves on, which tells workers to read it again.

local MAX_COOKIES = 180

local c = open_crawl(args.crawl)
if c.r.state == 'stopped' then return 0 end
local jar = load(c.key .. 'cookies', args.domain .. ' ' .. args.jar, function() return {cookies = {}} end).cookies
local count = 0
for _, id in ipairs(args.deleted) do jar[id] = nil end
for _ in pairs(jar) do count = count + 1 end
for id, cookie in pairs(args.set) do
  if not jar[id] and count >= MAX_COOKIES then jar[next(jar)] = nil elseif not jar[id] then count = count + 1 end
  jar[id] = cookie
end
local d = domain_record(c, args.domain)
d.cookies = (d.cookies or 0) + 1
return done(d.cookies)
