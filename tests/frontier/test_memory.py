"""Crawls keep short of Redis's memory limit, and batches and reads are bounded in bytes."""

import itertools
import logging
from contextlib import closing

import pytest

from celeriac.crawler.frontier import keys, log, memory
from celeriac.crawler.frontier.batches import Batch, LeaseExpired
from celeriac.crawler.frontier.log import CURSOR_LIFE, Position, Subscriber
from celeriac.crawler.frontier.payloads import Parsed, Result
from celeriac.settings.errors import Unavailable
from tests.frontier.rig import A, B, C, StillStore, urls

MB = 1 << 20
_numbers = itertools.count()


class Room:
    """Gives Redis a limit, and fills it as an application would."""

    def __init__(self, rig):
        self.rig, self.limit = rig, 2 * rig.redis.info("memory")["used_memory"] + 16 * MB
        rig.redis.config_set("maxmemory", self.limit)
        self.look()

    @property
    def share(self):
        return self.rig.redis.info("memory")["used_memory"] / self.limit

    def look(self):
        self.rig.wait(1)
        memory.MemoryWatch(self.rig.store, None).check()
        return self.rig.dispatch()

    def fill_to(self, share):
        self.rig.redis.delete("application")
        while (missing := (share - self.share) * self.limit) > 0:
            self.rig.redis.rpush("application", *[bytes(60_000)] * min(1 + int(missing / 80_000), 16))
        self.look()


@pytest.fixture
def room(rig):
    yield Room(rig)
    rig.redis.config_set("maxmemory", 0)


def long_urls(origin, count):
    return [f"{origin}/{next(_numbers)}?{'x' * 900}" for _ in range(count)]


def run_away(rig, job, origin):
    """Stores pages with 200 new links each until the crawl waits."""
    for _ in range(200):
        if not (flight := job.lease()):
            return
        flight.store(*long_urls(origin, 200))
        rig.wait(0.05)
        rig.dispatch()
    pytest.fail("the crawl was not held")


def with_items(rig, pages=10, size=200_000, **options):
    job = rig.open(*urls(A, pages), **options)
    for flight in iter(job.lease, None):
        flight.store(items=["x" * (size // 2)])  # the rig makes an item's id of its text
    job.close()
    return job


def test_runaway_crawls_wait_while_a_small_one_runs_and_go_on_when_there_is_room(rig, room):
    first, second = rig.open(f"{A}/"), rig.open(f"{B}/")
    room.fill_to(0.5)
    run_away(rig, first, A)
    assert 0.7 <= room.share < 0.76
    run_away(rig, second, B)
    assert room.share < 0.85
    for job in (first, second):
        assert job.status().waiting_on == "redis-full"
        assert "Raise maxmemory" in job.status().warnings[0].detail
    assert len(rig.open(*urls(C, 20)).drain()) == 20
    room.fill_to(0)
    assert (bool(first.lease()), first.status().warnings) == (True, [])


def test_a_large_frontier_that_shrinks_is_let_run(rig, room):
    job = rig.open(*long_urls(A, 2000))
    room.fill_to(0.8)
    for _ in range(50):
        rig.wait(0.05)
        job.lease().store()
    assert job.record["large_at"]


def test_every_crawl_waits_when_the_application_leaves_no_room(rig, room):
    job = rig.open(*urls(A, 3))
    room.fill_to(0.91)
    assert (job.lease(), job.status().waiting_on) == (None, "redis-full")


@pytest.mark.parametrize("stops", [False, True])
def test_fetched_pages_wait_unparsed_and_are_not_lost(rig, room, stops):
    job = rig.open(*urls(A, 2))
    flight = job.lease().land()
    room.fill_to(0.91)
    assert flight.hold("parse") is None
    rig.wait(1)
    if stops:
        job.stop()
    else:
        room.fill_to(0)
    rig.dispatch()
    if stops:
        assert (flight.hold("parse"), job.status().queued, job.record["backlog"]["parse"]) == (None, 2, 0)
    else:
        assert flight.store().job.status().pages == 1


def test_a_stopped_crawl_gives_up_what_was_read_and_nothing_else(rig, room):
    read, unread, half = (with_items(rig) for _ in range(3))
    assert len(list(read.items())) == 10
    with half.items() as items:
        assert len(list(itertools.islice(items, 6))) == 6
    rig.wait(61)
    room.look()
    assert read.record["trimmed_items"] == 0
    room.fill_to(0.65)
    assert [job.record["trimmed_items"] for job in (read, unread, half)] == [10, 0, 5]
    assert rig.redis.ttl(keys.CRAWL + read.id) > 0


def test_items_are_kept_for_a_file_whose_command_has_died(rig, room):
    job = with_items(rig)
    Subscriber(rig.store, job.id, "file out", Position(3, 3)).save(whole=False)
    list(job.items())
    rig.wait(CURSOR_LIFE + 1)
    room.fill_to(0.65)
    assert job.record["trimmed_items"] == 3


def test_too_many_seeds_are_refused_before_any_is_stored(rig, room):
    room.fill_to(0.7)
    with pytest.raises(Unavailable, match="too full for these seeds"):
        rig.start(*long_urls(A, 3000))
    assert not rig.redis.keys(keys.CRAWL + "*")


def test_seeds_that_no_longer_fit_wait_until_they_do(rig, room):
    job = rig.start(*(f"{A}/{n}?{'x' * 100}" for n in range(12_000)))
    room.fill_to(0.84)
    with pytest.raises(LeaseExpired):
        job.open()
    assert (job.hold("open"), job.status().waiting_on) == (None, "redis-full")
    room.fill_to(0)
    job.open()
    assert (job.status().queued, job.status().waiting_on) == (12_000, None)


def test_a_page_with_very_many_links_stops_queueing_them_when_redis_is_nearly_full(rig, room):
    job = rig.open(f"{A}/")
    flight, links = job.lease(), urls(B, 3000)
    batch = flight.to_store()
    room.fill_to(0.91)
    with pytest.raises(LeaseExpired):
        job.commit(batch, [flight.outcome()], job.found(links))
    assert (flight.hold("store"), job.status().queued, job.status().waiting_on) == (None, 0, "redis-full")
    room.fill_to(0)
    job.commit(flight.hold("store"), [flight.outcome()], job.found(links))
    assert job.status().queued == 3000


def test_a_user_who_may_not_run_info_can_state_the_limit(rig, server, caplog):
    job = rig.open(*urls(A, 3))
    rig.redis.execute_command("ACL", "SETUSER", "guest", "on", ">word", "~celeriac:*", "&*", "+@all", "-@dangerous")
    with closing(StillStore(server.url.replace("://", "://guest:word@"))) as guest, caplog.at_level(logging.WARNING):
        guest.clock = rig.store.clock + 100
        memory.MemoryWatch(guest, None).check()
        assert "CELERIAC_REDIS_MAXMEMORY" in caplog.text
        memory.MemoryWatch(guest, rig.redis.info("memory")["used_memory"]).check()
        guest.run("dispatch")
    assert job.status().waiting_on == "redis-full"


def test_a_batch_is_not_parsed_while_too_many_bytes_wait_to_be_stored(rig):
    job = rig.open(*urls(A, 3))
    *large, last = [flight.land() for flight in job.lease_all()]
    for flight in large:
        flight.hold("parse").advance(Parsed([Result(bytes(17 * MB), flight.outcome())]))
    assert last.hold("parse") is None
    rig.dispatch()
    job.commit(large[0].hold("store"), [large[0].outcome()])
    assert {"stage": "parse", "batch": last.parse_id} in rig.dispatch()["messages"]
    assert Batch.take(rig.store, last.parse_id, "parse")


def test_reads_of_the_log_are_bounded_in_bytes(rig):
    job = with_items(rig, pages=5, size=3 * MB)
    assert len(Subscriber(rig.store, job.id, "reader", Position()).read()) == 2
    assert len(log.latest(rig.store, job.id, 10)) == 2
    assert len(list(job.items())) == 5
