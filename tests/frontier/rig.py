"""Plays the workers' part against a real Redis, on a clock that moves only when a test moves it."""

import itertools
import time
from collections import defaultdict

import msgspec
import orjson

from celeriac.crawler.control.starting import check_options, start
from celeriac.crawler.frontier import failures, inbox, keys, workers
from celeriac.crawler.frontier.batches import Batch, FetchBatch
from celeriac.crawler.frontier.client import RedisClient
from celeriac.crawler.frontier.entries import Entry
from celeriac.crawler.frontier.failures import Failure
from celeriac.crawler.frontier.found import Found
from celeriac.crawler.frontier.leases import Report, Ticket
from celeriac.crawler.frontier.options import StoredOptions
from celeriac.crawler.frontier.packing import unpack
from celeriac.crawler.frontier.payloads import Fetched, Outcome, Parsed, Result
from celeriac.crawler.frontier.seen import SeenKeys
from celeriac.crawler.request import Request
from celeriac.crawler.urls.resolve import split

A, B, C = "http://a.example", "http://b.example", "http://c.example"
LEASE = 10


def urls(origin, count):
    return [f"{origin}/{n}" for n in range(count)]


def fetched(*indexes):
    return dict.fromkeys(indexes, Fetched(b"entry", "domain"))


class StillStore(RedisClient):
    """Its clock starts a day ahead, so that no key expires by Redis's own while a test runs."""

    def __init__(self, url):
        super().__init__(url)
        self.clock = int(time.time() + 86400) * 1000
        self._calls = itertools.count()

    def run(self, script, *blobs, **args):
        clock = [self.clock // 1000, self.clock % 1000 * 1000 + next(self._calls) % 1000]
        return super().run(script, *blobs, clock=clock, **args)

    def now(self):
        return self.clock


class Rig:
    def __init__(self, store):
        self.store = store
        self.redis = store.raw
        self._names = (f"crawl-{n}" for n in itertools.count())
        self.staff()

    def staff(self, slots=100, name="worker", max_queues=0, **more):
        workers.beat(self.store, workers.WorkerInfo(name, slots, max_queues=max_queues, **more), changed=True)
        for key in (keys.FLEET, keys.WORKERS, keys.QUEUES):
            self.redis.persist(key)

    def dismiss(self):
        workers.sign_off(self.store, "worker")

    def wait(self, seconds):
        self.store.clock += round(seconds * 1000)

    def dispatch(self):
        return unpack(self.store.run("dispatch", worker="worker"))

    def after(self, seconds):
        """Lets time pass, and a dispatcher notice."""
        self.wait(seconds)
        return self.dispatch()

    def tickets(self):
        return [Ticket.read(each["ticket"]) for each in self.dispatch()["messages"] if each["stage"] == "fetch"]

    def start(self, *seeds, name=None, if_exists="resume", **options):
        given = check_options({"delay": 0, "ignore_robots": True, **options})
        chunks = inbox.chunks(seeds, trusted=False)
        return Job(self, start(self.store, name or next(self._names), StoredOptions(given), chunks, if_exists)[0])

    def open(self, *seeds, **options):
        job = self.start(*seeds, **options)
        job.open()
        return job


class Job:
    """A crawl's handle, and what workers do to the crawl."""

    def __init__(self, rig, crawl):
        self.rig, self.store, self.crawl = rig, rig.store, crawl
        self.spec = StoredOptions.read(self.store, crawl.id).spec()
        self.seen = SeenKeys(self.spec)

    def __getattr__(self, name):
        return getattr(self.crawl, name)

    @property
    def record(self):
        return self.store.crawl_record(self.id)

    @property
    def state(self):
        status = self.status()
        return (status.state, status.reason) if status.reason else status.state

    def key(self, part):
        return keys.part(self.id, part)

    def found(self, links, depth=0):
        found, paths = Found(self.seen, self.spec.max_depth is not None), defaultdict(list)
        for link in links:
            if isinstance(link, str):
                paths[split(link)[0]].append(split(link)[1])
            else:
                origin, path = split(link.url)
                found.add(Entry(link, depth), origin, [path], force=not link.unique)
        for origin, some in paths.items():
            found.add(Entry(Request(""), depth), origin, some)
        return found

    def hold(self, stage):
        return Batch.take(self.store, self.record["job"], stage)

    def open(self):
        batch, deliveries = self.hold("open"), list(inbox.read(self.store, self.id))
        seeds = [seed for each in deliveries for seed in (*each.seeds, *each.requests)]
        return self.commit(batch, [], self.found(seeds), inbox_read=len(deliveries))

    def close(self, error=None):
        self.hold("close").close(error)

    def commit(self, batch, outcomes, found=None, items=(), inbox_read=0, **more):
        """Returns a "1" or a "0" for each URL."""
        parsed = Parsed([Result(b"", outcome) for outcome in outcomes], (found or self.found([])).finish(), **more)
        early = b"".join(batch.admit(part)[0] for part in parsed.parts[:-1])
        return early + batch.commit(parsed, [(str(item), orjson.dumps(item)) for item in items], inbox_read)[0]

    def lease(self, domain="", pinned=False, ticket=None):
        """One request in a batch of its own, or None."""
        batch = FetchBatch(self.store, ticket or Ticket(self.id, domain, "0"), pinned)
        lease = batch.lease(Report())
        return lease and Flight(self, batch, lease)

    def lease_all(self):
        return list(iter(self.lease, None))

    def drain(self):
        """Stores pages until none can be leased, and returns their URLs."""
        return [flight.store().url for flight in iter(self.lease, None)]


class Flight:
    def __init__(self, job, batch, lease):
        self.job, self.batch, self.lease = job, batch, lease
        self.entry = lease.entry and Entry.from_bytes(lease.entry)
        self.url = self.entry and self.entry.request.url
        self.start = job.store.now() + lease.wait
        self.parse_id = self.queued_flags = None

    def land(self, health="up", **report):
        """Ends the request and the fetch stage."""
        report = msgspec.convert(report | {"serial": self.lease.serial, "health": health}, Report)
        self.parse_id = self.batch.hand_on(fetched(self.lease.index) if self.entry else {}, report)
        return self

    def hold(self, stage):
        return Batch.take(self.job.store, self.parse_id, stage)

    def to_store(self):
        if not self.parse_id:
            self.land()
        self.hold("parse").advance(Parsed())
        return self.hold("store")

    def outcome(self, **more):
        return Outcome(self.job.seen.of_entry(self.entry), **more)

    def end(self, links=(), items=(), **outcome):
        found = self.job.found(links, self.entry.depth + 1)
        self.queued_flags = self.job.commit(self.to_store(), [self.outcome(**outcome)], found, items)
        return self

    def store(self, *links, items=()):
        return self.end(links, items, page=True)

    def listing(self, reason, outcome="failed"):
        return failures.write(Failure.of(self.entry, reason, "why", None, outcome), self.entry)

    def fail(self, reason="http-status"):
        return self.end(failure=self.listing(reason))

    def redirect(self, target):
        return self.end(
            redirect=self.job.seen.fingerprint(target) + target.encode(), loop=self.listing("redirect-loop")
        )

    def again(self, wait=0):
        self.entry.attempts += 1
        return self.end(again=self.entry.to_bytes(), wait=round(wait * 1000))

    def down(self, wait=0):
        self.land("down")
        return self.again(wait) if self.entry else self
