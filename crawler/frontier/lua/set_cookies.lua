#!lua
-- Merges changes into a domain's cookie jar. The domain's version moves on, which tells workers to read it again.
-- Changes that come with a name in `once` are made only the first time.
-- Arguments: crawl, domain, jar, set, deleted, once.
-- Reply: the new version, or 0 if the crawl has stopped.

local MAX_COOKIES = 180

local crawl = writable_crawl(args.crawl)
if crawl.record.state == 'stopped' then return 0 end
local field = args.domain .. ' ' .. args.jar
local jar_record = load_record(crawl.prefix .. 'cookies', field, function() return {cookies = {}} end)
if args.once then
  jar_record.taken = jar_record.taken or {}
  if jar_record.taken[args.once] then return load_domain(crawl, args.domain).cookies end
  jar_record.taken[args.once] = true
end
local jar, count = jar_record.cookies, 0
for _, id in ipairs(args.deleted) do jar[id] = nil end
for _ in pairs(jar) do count = count + 1 end
for id, cookie in pairs(args.set) do
  if not jar[id] and count >= MAX_COOKIES then jar[next(jar)] = nil elseif not jar[id] then count = count + 1 end
  jar[id] = cookie
end
local domain_record = load_domain(crawl, args.domain)
domain_record.cookies = (domain_record.cookies or 0) + 1
return save_and_reply(domain_record.cookies)
