"""What stays in Redis, for how long, and who may read it."""

from contextlib import closing

import pytest

from celeriac.crawler.control import catalogue
from celeriac.crawler.frontier import keys
from celeriac.crawler.frontier.client import RedisClient
from celeriac.crawler.frontier.packing import pack
from celeriac.crawler.frontier.state import SharedState
from celeriac.settings.errors import Error
from tests.frontier.rig import LEASE, A, Rig, urls
from tests.support.fleets import until


def lasting(rig):
    fleet = {key.encode() for key in (keys.FLEET, keys.WORKERS)}
    return {key for key in rig.redis.scan_iter(count=1000) if rig.redis.pttl(key) == -1} - fleet


def test_a_thousand_small_crawls_leave_redis_as_it_was(server):
    server.client.set("the application's", "own")
    with closing(RedisClient(server.url)) as store:
        rig = Rig(store)
        for _ in range(1000):
            job = rig.open(f"{A}/", keep=0.2)
            job.lease().store(items=[{"n": 1}])
            job.close()
        rig.dismiss()
        gate = f"{keys.GATE}a.example".encode()
        until(lambda: set(rig.redis.keys()) <= {b"the application's", gate}, "the crawls to expire")
        assert rig.redis.pttl(gate) != -1
        assert rig.redis.get("the application's") == b"own"


def test_all_of_a_stopped_crawl_expires_and_none_of_a_resumed_one(rig):
    job = rig.open(*urls(A, 9), max_depth=2)
    job.lease().fail()
    job.lease().again(wait=5)
    job.lease().store(items=[{"n": 1}])
    before = lasting(rig)
    job.stop()
    job.close()
    assert lasting(rig) == set()
    job.resume()
    assert lasting(rig) == before


def test_what_is_written_to_a_stopped_crawl_expires_with_it(rig):
    job = rig.open(*urls(A, 3), name="n")
    job.lease().store(items=[{"n": 1}])
    job.stop()
    job.close()
    rig.staff(max_queues=1)
    assert rig.start(name="n", max_pages=1).state == ("stopped", "requested")
    SharedState(rig.store, job.id)["late"] = 1
    with job.items() as reading:
        next(reading)
        assert lasting(rig) == set()


def test_an_old_crawls_expiry_takes_neither_its_name_nor_the_list_from_one_that_is_kept(rig):
    old = rig.open(f"{A}/", name="n")
    new = rig.open(f"{A}/", name="n", if_exists="restart", keep="forever")
    new.drain()
    new.close()
    old.close()
    assert {key.encode() for key in (keys.NAME + "n", keys.CRAWLS, keys.CRAWL + new.id)} <= lasting(rig)


def test_a_newer_format_is_refused_and_left_alone(rig):
    job, other = rig.open(*urls(A, 2), name="n"), rig.open(f"{A}/")
    job.lease()
    newer = job.record | {"format": keys.FORMAT + 1}
    rig.redis.set(keys.CRAWL + job.id, pack(newer))
    uses = [job.status, job.domains, job.failures, job.pause, job.stop, job.delete, job.retry, job.lease]
    uses += [lambda: job.explain(f"{A}/"), lambda: next(job.items()), lambda: rig.start(f"{A}/", name="n")]
    for use in uses:
        with pytest.raises(Error, match="newer celeriac"):
            use()
    rig.wait(LEASE)
    assert {ticket.crawl for ticket in rig.tickets()} == {other.id}
    assert [crawl.id for crawl in catalogue.all_crawls(rig.store)] == [other.id]
    assert rig.store.record(keys.CRAWL + job.id) == newer


def test_a_redis_that_evicts_is_refused(rig):
    rig.redis.config_set("maxmemory-policy", "allkeys-lru")
    try:
        with pytest.raises(Error, match="noeviction"):
            rig.start(f"{A}/")
    finally:
        rig.redis.config_set("maxmemory-policy", "noeviction")


def test_a_long_crawl_drops_the_robots_txt_files_that_have_expired(rig):
    job = rig.open(f"{A}/", ignore_robots=False, persistent=True)
    job.lease().land(robots={"body": b"", "delay": 0})
    job.lease().store("http://b.example/")
    rig.after(2 * 86400)
    job.lease().land(robots={"body": b"", "delay": 0})
    assert rig.redis.hkeys(job.key("robots")) == [b"http://b.example"]
