#!lua
-- Merges changes into a domain's cookie jar. The domain's version moves on, which tells workers to read it again.
-- Arguments: crawl, domain, jar, set, deleted.
-- Reply: the new version, or 0 if the crawl has stopped.

local MAX_COOKIES = 180

local crawl = writable_crawl(args.crawl)
if crawl.record.state == 'stopped' then return 0 end
local field = args.domain .. ' ' .. args.jar
local jar = load_record(crawl.prefix .. 'cookies', field, function() return {cookies = {}} end).cookies
local count = 0
for _, id in ipairs(args.deleted) do jar[id] = nil end
for _ in pairs(jar) do count = count + 1 end
for id, cookie in pairs(args.set) do
  if not jar[id] and count >= MAX_COOKIES then jar[next(jar)] = nil elseif not jar[id] then count = count + 1 end
  jar[id] = cookie
end
local domain_record = load_domain(crawl, args.domain)
domain_record.cookies = (domain_record.cookies or 0) + 1
return save_and_reply(domain_record.cookies)
