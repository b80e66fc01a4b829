"""Every Redis key that celeriac makes. All start with `celeriac:`. Records are MessagePack, times are milliseconds.

The fleet's keys:

    crawls               zset    crawl id, by when it expires
    listing              zset    "<tenant>\\t<start> <id>" of each crawl, and the same with no tenant, in byte order
    listed               hash    crawl id -> its member of the listing
    agenda               zset    crawl that has not stopped, by when a dispatcher must next look at it
    name:<name>          string  the id of the name's latest crawl
    memory:<name>        hash    fingerprint -> what `changed_only` remembers of a URL
    deleted              hash    id of a deleted crawl whose checkpoints are still to be removed -> its name and folder
    workers              hash    worker name -> its last heartbeat
    fleet                string  the workers' slots, spiders and pinned domains, added up
    usage                string  how full Redis is, if it has a memory limit
    queues               hash    domain with a Celery queue of its own -> the crawl that asked for it
    tickets              zset    "<crawl> <domain> <id>" of each unanswered ticket, by when it expires
    standby              zset    message of a small batch that the next slot to end one may take, by when it expires
    leases               zset    batch that is held, or whose message is out, by when it lapses
    stalled              hash    leased batch that takes up no slot, since its hook hangs -> its owner
    holders              hash    crawl that holds slots -> its standing (see `shares.lua`)
    line                 zset    the standing of each crawl that lacks slots, in byte order
    tenants              zset    tenant with a crawl in that line, by its place
    batch:<id>           hash    "record" -> the batch's record; 1, 2, ... -> "<domain>\\0<entry>"
    data:<id>            string  the batch's pages, as the last stage left them
    gate:<domain>        string  last start, requests in flight, Retry-After and circuits
    decisions            list    the autoscaler's last decisions
    scaling              hash    action -> how often it was taken
    tick:<what>          string  set while a beat task's tick, or a worker's resizing, is fresh
    schedules            hash    name -> its schedule's duration or cron line, and why it last started no crawl
    timetable            zset    name of each schedule, by when it is next due
    schedule:<name>      list    the options of the schedule's crawls, and then their seeds
    webhooks             zset    webhook that has not arrived, by when to try it
    webhook:<id>         string  its URL, secret and body
    task:<id>            string  the crawl that an application's `celeriac.crawl` task has started
    broker:*                     kombu's own, when Redis is also the broker
    wake                 channel tells the dispatchers that the agenda changed

A crawl has a fixed set of keys however large it grows, so one script can expire or delete it:

    crawl:<id>           string  state, counts, and the terms that the scripts enforce (see `crawl_record`)
    ...:spec             hash    the options, and "terms <domain>" for each domain with its own
    ...:stats            hash    counters
    ...:inbox            list    seeds and requests that no worker has admitted yet
    ...:marks            hash    the grants: what the seeds made part of the scope, trusted, or logged in
    ...:queue            zset    entries in byte order: origin's number, priority and depth, arrival (see `entries`)
    ...:overflow         list    entries that were too many for their commit to put in the queue
    ...:later            zset    retries and blocked origins, by when they fall due
    ...:domains          hash    domain -> its counts and counters
    ...:origins          hash    origin -> its number, robots.txt state and open levels
    ...:runnable         zset    "<domain>\\0<origin>" of each origin that waits for nothing but its gate
    ...:ready            zset    domain on the shared Celery queue, by when its gate opens
    ...:own              zset    the same for domains with a queue of their own
    ...:unproven         zset    the same for domains that have not answered yet
    ...:batches          set     the batches that are not committed
    ...:parked           zset    batch that waits for a message, by when to send it
    ...:seen             hash    bucket -> 8-byte fingerprints, end to end
    ...:bloom            string  the bitmap that replaces `seen` under Bloom dedup
    ...:depths           hash    fingerprint -> place in the queue, under `max_depth`
    ...:failures         hash    fingerprint -> the failure, and the entry to retry it with
    ...:skips            hash    fingerprint -> why it was left alone
    ...:redirects        hash    fingerprint -> the target's fingerprint and URL
    ...:spellings        hash    the other spellings of a URL that wait for one to fail (see `spellings.lua`)
    ...:robots           hash    origin -> its robots.txt, as this crawl read it
    ...:cookies          hash    "<domain> <jar>" -> cookies
    ...:state            hash    the spider's shared state
    ...:firsts           hash    key -> the item that first had it
    ...:log              stream  items; an entry's id is "<items so far>-<entries so far>"
    ...:cursors          hash    subscriber -> how far it has read
    ...:<table>          any     a feature's state (see `tables`); the record lists the crawl's tables

On a cluster each shard has all of these for its own domains, behind `celeriac:{<tag>}:`. What is about a whole crawl or
the whole fleet, such as names, options, grants and the log, is only on shard 0, the home shard. A cluster also has:

    ...:outbox-<shard>   stream  parcels for that shard: URLs, changes to tables, and for the home shard items
    ...:relay            hash    "record" -> the last parcels sent and received, and the latest orders
    ...:logged           zset    the items that other shards have lately sent to the log, by when
"""

from .crawl_record import CrawlRecord

FORMAT = 2
"""The version of this layout. Each crawl's record carries it, and `lua/lib/migrations.lua` moves older ones on."""

FORMAT_1_TABLES = ("changes", "referrers")
"""The tables that a crawl of format 1 may have, although its record does not list them."""

MEMORY_DAYS = 400
"""A name's memory is dropped when it has not been used for this long."""

SHARED = "shared-"
"""Starts the name of a table that is for the whole crawl, and so is on its home shard."""


class Key(str):
    """A key as a single server has it. On a cluster, the client puts the shard's hash tag behind its prefix."""

    def __add__(self, more: str) -> "Key":
        return Key(str.__add__(self, more))


PREFIX = Key("celeriac:")

CRAWLS = PREFIX + "crawls"
AGENDA = PREFIX + "agenda"
DELETED = PREFIX + "deleted"
WORKERS = PREFIX + "workers"
FLEET = PREFIX + "fleet"
USAGE = PREFIX + "usage"
QUEUES = PREFIX + "queues"
TICKETS = PREFIX + "tickets"
STANDBY = PREFIX + "standby"
LEASES = PREFIX + "leases"
STALLED = PREFIX + "stalled"
HOLDERS = PREFIX + "holders"
LINE = PREFIX + "line"
TENANTS = PREFIX + "tenants"
LISTING = PREFIX + "listing"
LISTED = PREFIX + "listed"
DECISIONS = PREFIX + "decisions"
SCALING = PREFIX + "scaling"
WAKE = PREFIX + "wake"
SCHEDULES = PREFIX + "schedules"
TIMETABLE = PREFIX + "timetable"
WEBHOOKS = PREFIX + "webhooks"

NAME = PREFIX + "name:"
MEMORY = PREFIX + "memory:"
CRAWL = PREFIX + "crawl:"
BATCH = PREFIX + "batch:"
DATA = PREFIX + "data:"
GATE = PREFIX + "gate:"
FORMAT_1_ROBOTS = PREFIX + "robots:"
TICK = PREFIX + "tick:"
BEAT_SEEN = TICK + "schedules"
SCHEDULE = PREFIX + "schedule:"
WEBHOOK = PREFIX + "webhook:"
TASK = PREFIX + "task:"

# fmt: off
PARTS = (
    "spec", "stats", "inbox", "marks", "queue", "later", "domains", "origins", "runnable", "ready", "own", "batches",
    "parked", "seen", "bloom", "depths", "failures", "skips", "redirects", "spellings", "cookies", "state",
    "firsts", "log", "cursors", "overflow", "unproven", "robots", "relay", "logged",
)
# fmt: on


def part(crawl_id: str, name: str) -> Key:
    return CRAWL + f"{crawl_id}:{name}"


def outbox(crawl_id: str, shard: int) -> Key:
    return part(crawl_id, f"outbox-{shard}")


def keys_of(crawl_id: str, record: CrawlRecord) -> list[Key]:
    """Returns a crawl's keys beside its record: those that every crawl may have, and the tables that it lists."""
    outboxes = [outbox(crawl_id, shard) for shard in range(record.get("shards", 0))]
    return [*(part(crawl_id, name) for name in (*PARTS, *record.get("tables", ()))), *outboxes]
