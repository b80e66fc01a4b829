-- On a cluster a crawl is spread over shards by domain, and a script sees only its own shard. What is for another is
-- posted to an outbox, from which a relay delivers it (see cluster/relay.py). A single server is one shard, the home.

HOME = 0
RETENTION = 180000 -- how long delivered parcels are kept, for a shard that loses its last writes in a failover
NO_OTHERS = {pages = 0, requests = 0, open = 0, fetching = 0, is_idle = true, have_stopped = true}
local NO_PARCEL = '0-0'

function is_home(crawl)
  return not crawl.record.shard
end

-- Says whether the crawl has nothing on any other shard.
function is_alone(crawl)
  return not (crawl.record.shard or crawl.record.is_spread or crawl.posts)
end

-- Returns the shard that a domain belongs to, unless it is this one. `shard_of` in client.py must agree with it.
function shard_elsewhere(crawl, domain)
  local record = crawl.record
  local shard = record.shards and tonumber(redis.sha1hex(domain):sub(1, 6), 16) % record.shards
  return shard ~= (record.shard or HOME) and shard or nil
end

function outbox_key(crawl, shard)
  return crawl.prefix .. 'outbox-' .. digits(shard)
end

-- Returns this shard's record of the crawl's relays. `sent` and `received` have the last parcel's id for each shard.
function load_relay(crawl)
  return load_record(crawl.prefix .. 'relay', 'record', function()
    local relay = {sent = {}, received = {}, posted = 0, largest = 0, version = 0}
    for place = 1, crawl.record.shards do relay.sent[place], relay.received[place] = NO_PARCEL, NO_PARCEL end
    return relay
  end)
end

local function add_parcel(crawl, shard, size, ...)
  local relay = load_relay(crawl)
  relay.sent[shard + 1] = call('XADD', outbox_key(crawl, shard), '*', ...)
  relay.posted, relay.largest, crawl.record.is_spread = relay.posted + 1, math.max(relay.largest, size), true
  dispatch_by(crawl, now)
end

-- Adds to one of the lists, `groups`, `writes` or `grants`, of the parcel that this script sends to a shard.
function post(crawl, shard, list, value)
  crawl.posts = crawl.posts or {}
  crawl.posts[shard] = crawl.posts[shard] or {}
  local parcel = crawl.posts[shard]
  parcel[list] = parcel[list] or {}
  table.insert(parcel[list], value)
end

-- Sends a commit's items to the log. An item that comes again is known by its id and the count of URLs retried before.
function post_items(crawl, _, items, exchanges)
  local revivals = crawl.record.revivals or 0
  add_parcel(crawl, HOME, #items + #exchanges, 'items', items, 'exchanges', exchanges, 'revivals', revivals)
end

function write_outboxes(crawl)
  for shard, parcel in pairs(crawl.posts) do
    local packed = cmsgpack.pack(parcel)
    add_parcel(crawl, shard, #packed, 'found', packed)
  end
  crawl.posts, crawl.expiring = nil, crawl.expiring or crawl.record.expires
end

-- Says whether to ask for a relay now: one is wanted, this shard has news, or it has not asked for long.
-- If that will be so later, it sets `crawl.relay_at`.
function is_relay_due(crawl)
  local record, relay = crawl.record, load_relay(crawl)
  local news = cmsgpack.pack(
    record.state, record.run, record.revision, record.marks, record.opened, record.log_full, record.redis_full,
    relay.posted, record.pages, record.open == 0, record.batches == 0, record.is_idle
  )
  local gap = news ~= relay.news and 4 * (relay.gap or 0) or record.allowed and record.open > 0 and 1000 or SILENCE
  local due = math.min((relay.asked_at or 0) + gap, relay.is_wanted and relay.free_at or NEVER)
  if due > now then
    crawl.relay_at = due
    return false
  end
  relay.news, relay.asked_at, relay.is_wanted = news, now, nil
  return true
end

-- Returns a `ShardReport` of cluster/records.py, which is all that a relay needs to know of this shard.
function report_of(crawl)
  local record, relay, is_due = crawl.record, load_relay(crawl), crawl.record.flight > 0
  for _, index in ipairs(record.allowed and DOMAIN_INDEXES or NOTHING) do
    is_due = is_due or first_score(crawl.prefix .. index) <= now + FULL_POLL
  end
  return {
    state = record.state, run = record.run, revision = record.revision, orders = relay.orders,
    error = record.reason == 'error' and record.error or nil, allowed = record.allowed,
    pages = record.pages, reserved = record.reserved, requests = record.requests, flight = record.flight,
    open = record.open, batches = record.batches, fetching = record.backlog.fetch, is_due = is_due,
    sent = relay.sent, received = relay.received, posted = relay.posted, largest = relay.largest,
    version = relay.version, peers = record.peers,
    budgets = is_home(crawl) and crawl.limits or nil,
  }
end
