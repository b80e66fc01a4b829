"""Old and new workers run side by side, so each reader passes over fields that a newer version has added."""

import dataclasses

import msgpack
import orjson

from celeriac import Request
from celeriac.crawler.control.configuring import write_options
from celeriac.crawler.frontier import failures, inbox, keys, log, workers
from celeriac.crawler.frontier.entries import Entry
from celeriac.crawler.frontier.options import StoredOptions
from celeriac.crawler.frontier.packing import pack, unpack
from celeriac.crawler.frontier.workers import Decision
from celeriac.crawler.sinks.protocol import Exchange
from tests.frontier.rig import A

NEW = {"added_later": 1}


def test_options_are_read_and_what_is_unknown_outlasts_a_rewrite(rig):
    job = rig.open(f"{A}/", domains={"a.example": {"delay": 3}}, persistent=True)
    stored = orjson.loads(rig.redis.hget(job.key("spec"), "options")) | NEW
    stored["given"] |= NEW
    stored["given"]["domains"]["a.example"] |= NEW
    rig.redis.hset(job.key("spec"), "options", orjson.dumps(stored))
    rig.redis.set(keys.CRAWL + job.id, pack(job.record | NEW | {"terms": job.record["terms"] | NEW}))

    options = StoredOptions.read(rig.store, job.id)
    assert options.spec() == job.spec
    options.given["persistent"] = stored["given"]["persistent"] = False
    assert write_options(rig.store, job.id, options, job.record["revision"])
    assert orjson.loads(rig.redis.hget(job.key("spec"), "options")) == stored
    assert job.record["added_later"] == job.record["terms"]["added_later"] == 1
    assert "persistent" not in job.record["terms"]


def test_heartbeats_and_decisions(rig):
    decision = Decision("worker", "grow", 1, 2, 0.5, 0.5, 9, "today")
    rig.redis.rpush(keys.DECISIONS, orjson.dumps(dataclasses.asdict(decision) | NEW))
    rig.redis.hset(keys.WORKERS, "worker", pack(unpack(rig.redis.hget(keys.WORKERS, "worker")) | NEW))
    assert workers.read_fleet(rig.store) == workers.Fleet([workers.WorkerInfo("worker", 100, max_queues=0)], [decision])


def test_failures():
    failure = failures.Failure(f"{A}/", "timeout")
    assert failures.read(b"timeout " + msgpack.packb([dataclasses.asdict(failure) | NEW, None])) == (failure, None)
    assert failures.read(b"two words " + msgpack.packb([dataclasses.asdict(failure), None, NEW])) == (failure, None)


def test_seeds(rig):
    rig.redis.rpush(keys.part("x", "inbox"), msgpack.packb([True, [f"{A}/"], NEW]))
    assert list(inbox.read(rig.store, "x")) == [inbox.Delivery([f"{A}/"], [], True)]


def test_entries():
    depth, parent, rare = msgpack.unpackb(Entry(Request(f"{A}/", priority=2), attempts=3).details(A))
    rare["history"].append("added later")
    entry = Entry.from_details(A, "/", msgpack.packb([depth, parent, rare | NEW]))
    assert (entry.request.priority, entry.attempts, entry.head) == (2, 3, b"")


def test_log_entries(rig):
    exchange = Exchange(f"{A}/", "today", "GET", [], None, 200, [], b"body")
    fields = {"items": msgpack.packb([["id", b"{}"]]), "exchanges": msgpack.packb([[*exchange, "added later"]])}
    rig.redis.xadd(keys.part("x", "log"), fields | NEW, "1-1")
    assert log.latest(rig.store, "x", 1) == [log.Chunk([["id", b"{}"]], [exchange], log.Position(1, 1))]
