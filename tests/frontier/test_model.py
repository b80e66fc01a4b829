"""Crawls of a small web, with workers that die, stall and repeat themselves, and an operator who meddles."""

import random
from collections import Counter, defaultdict
from contextlib import suppress

import pytest

from celeriac.crawler.frontier import keys, queued
from celeriac.crawler.frontier.batches import Batch, LeaseExpired
from celeriac.crawler.frontier.entries import Entry
from celeriac.crawler.frontier.leases import Ticket
from celeriac.crawler.frontier.packing import unpack
from celeriac.crawler.frontier.payloads import Parsed
from celeriac.crawler.urls.resolve import split
from tests.frontier.rig import A, B, C, urls

PAGES = [url for origin in (A, "http://www.a.example", B, C) for url in urls(origin, 10)]
CAP = 2


class Model:
    """A crawl, and what should be true of it."""

    def __init__(self, rig, chance):
        seeds = chance.sample(PAGES, 3)
        options = {
            "delay": chance.choice([0, 0.2, 1]),
            "max_depth": chance.choice([None, 50]),
            "max_pages": chance.choice([None, None, 12]),
            "ignore_robots": chance.random() < 0.5,
        }
        self.job = rig.open(*seeds, domain_concurrency=CAP, breaker_threshold=2, breaker_cooldown=2, **options)
        self.open, self.stored, self.failed = set(seeds), [], set()

    def check(self):
        store, job, record = self.job.store, self.job, self.job.record
        waiting = [Entry.url_of(raw) for raw in queued.all_waiting(store, job.id)]
        leased = [Entry.url_of(raw) for raw in queued.leased(store, job.id)]
        assert sorted(waiting + leased) == sorted(self.open)
        assert (record["queued"], record["reserved"], record["open"]) == (len(waiting), len(leased), len(self.open))
        assert record["pages"] == len(self.stored) <= (job.spec.max_pages or len(PAGES))
        domains = [unpack(packed) for _, packed in store.scan(job.key("domains"))]
        assert record["active"] == sum(domain["open"] > 0 for domain in domains)
        batches = [
            unpack(store.call("HGET", keys.BATCH + name.decode(), "record"))
            for name in store.call("SMEMBERS", job.key("batches"))
        ]
        assert +Counter(record["backlog"]) == Counter(batch["stage"] for batch in batches)
        assert record["flight"] == sum("gate" in batch.get("claim", ()) for batch in batches)
        assert not (record.get("reason") == "finished" and "reopen" not in record and self.open)
        assert not (record["state"] == "stopped" and batches)


class World:
    """Work is done only when a message asks for it, so a wake-up that is never sent leaves a crawl unfinished."""

    def __init__(self, rig, seed):
        self.rig, self.chance = rig, random.Random(seed)
        rig.staff(slots=self.chance.choice([2, 8]), max_queues=self.chance.choice([0, 2]))
        rig.redis.persist(keys.QUEUES)
        self.links = {page: self.chance.sample(PAGES, 3) for page in PAGES}
        self.models = {model.job.id: model for model in (Model(rig, self.chance) for _ in range(3))}
        self.chores, self.flights, self.in_flight = [], {}, {}
        self.next_start = defaultdict(int)

    def dispatch(self):
        self.chores += [(self.receive, message) for message in self.rig.dispatch()["messages"]]

    def receive(self, message):
        if message["stage"] == "fetch":
            ticket = Ticket.read(message["ticket"])
            if flight := self.models[ticket.crawl].job.lease(ticket=ticket):
                self.take_off(flight)
        elif batch := Batch.take(self.rig.store, message["batch"], message["stage"]):
            self.chores.append((getattr(self, message["stage"]), batch))

    def take_off(self, flight):
        lease, store = flight.lease, self.rig.store
        assert flight.job.record["state"] == "running"
        if not lease.verdict:
            assert flight.start >= self.next_start[lease.domain]
            self.next_start[lease.domain] = flight.start + round(flight.job.spec.delay * 1000)
            self.in_flight = {b: d for b, d in self.in_flight.items() if store.call("EXISTS", keys.BATCH + b)}
            self.in_flight[flight.batch.id] = lease.domain
            assert Counter(self.in_flight.values())[lease.domain] <= CAP
        self.chores.append((self.land, flight))

    def land(self, flight):
        is_down = split(flight.url or f"{A}/")[0] == C or self.chance.random() < 0.1
        flight.health = "down" if is_down else "up"
        # By its entry, since a batch whose crawl must yield its slot is sent on by a dispatcher.
        self.flights[flight.job.id, flight.lease.entry] = flight
        if flight.land(flight.health, robots={"body": b"", "delay": 0}).parse_id:
            self.chores.append((self.receive, {"stage": "parse", "batch": flight.parse_id}))

    def parse(self, batch):
        batch.advance(Parsed())
        self.chores.append((self.receive, {"stage": "store", "batch": batch.id}))

    def store(self, batch):
        if not (row := self.rig.redis.hget(keys.BATCH + batch.id, 1)):
            return
        flight, model = self.flights[batch.crawl, row.partition(b"\0")[2]], self.models[batch.crawl]
        job, url, entry = model.job, flight.url, Entry.from_bytes(flight.lease.entry)
        if flight.health == "up" and not flight.lease.verdict:
            job.commit(batch, [flight.outcome(page=True)], job.found(self.links[url], entry.depth + 1), [{"url": url}])
            model.stored.append(url)
            model.open = (model.open | set(self.links[url])) - {*model.stored, *model.failed}
        elif flight.lease.verdict or entry.attempts:
            job.commit(batch, [flight.outcome(failure=flight.listing("timeout"))])
            model.open.remove(url)
            model.failed.add(url)
        else:
            entry.attempts += 1
            job.commit(batch, [flight.outcome(again=entry.to_bytes(), wait=self.chance.choice([0, 1000]))])

    def close(self, batch):
        if not batch.is_called_off():
            batch.close(None)

    def work(self, keep=False):
        if self.chores:
            index = self.chance.randrange(len(self.chores))
            chore, subject = self.chores[index] if keep else self.chores.pop(index)
            with suppress(LeaseExpired):
                chore(subject)

    def repeat(self):
        self.work(keep=True)

    def die(self):
        if self.chores:
            self.chores.pop(self.chance.randrange(len(self.chores)))

    def pass_time(self):
        self.rig.wait(self.chance.choice([0.03, 0.2, 1, 1, 6]))

    def meddle(self):
        model = self.chance.choice(list(self.models.values()))
        command = self.chance.choice(["pause", "stop", "retry", "recover", "resume", "resume", "resume"])
        if command == "recover":
            self.rig.store.run("recover", crawl=model.job.id)
        elif command == "retry":
            assert model.job.retry() == len(model.failed)
            model.open, model.failed = model.open | model.failed, set()
        else:
            getattr(model.job, command)()

    def check(self):
        for model in self.models.values():
            model.check()

    def run_wild(self, steps):
        weights = {self.work: 60, self.dispatch: 18, self.pass_time: 10, self.repeat: 5, self.die: 2, self.meddle: 5}
        for step in self.chance.choices(list(weights), list(weights.values()), k=steps):
            step()
            self.check()

    def run_out(self):
        for model in self.models.values():
            model.job.resume()
        for _ in range(2000):
            self.dispatch()
            while self.chores:
                self.work()
            if all(model.job.record["state"] == "stopped" for model in self.models.values()):
                return self.check()
            self.rig.wait(0.5)
        pytest.fail(f"the crawls never ended: {[model.job.status() for model in self.models.values()]}")


@pytest.mark.parametrize("seed", range(6))
def test_whatever_happens_each_url_ends_once_and_no_gate_is_broken(rig, seed):
    world = World(rig, seed)
    world.run_wild(400)
    world.run_out()
    for model in world.models.values():
        job = model.job
        assert not model.open or len(model.stored) == job.spec.max_pages
        assert [item["url"] for item in job.items()] == model.stored == list(dict.fromkeys(model.stored))
        assert {failure.url for failure in job.failures()} == model.failed
        assert [key for key in rig.redis.keys(job.key("*")) if rig.redis.pttl(key) == -1] == []
    assert rig.redis.keys(keys.BATCH + "*") + rig.redis.keys(keys.DATA + "*") == []
    assert not rig.redis.exists(keys.LEASES, keys.AGENDA)
