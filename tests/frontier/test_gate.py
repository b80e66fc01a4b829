"""A domain's manners hold over all crawls, and hold up no other domain."""

from collections import Counter
from itertools import pairwise

import pytest

from celeriac.crawler.frontier import keys
from celeriac.crawler.frontier.limiter import FleetLimiter
from celeriac.settings.errors import RateLimited
from tests.frontier.rig import LEASE, A, B, urls


def starts(rig, jobs, seconds, step=0.1):
    """Each crawl asks as often as it can, the first one first."""
    made = []
    for _ in range(round(seconds / step)):
        for job in jobs:
            if flight := job.lease():
                made.append((job, flight.store().start))
        rig.wait(step)
    return made


def gaps(made):
    return {later - earlier for (_, earlier), (_, later) in pairwise(made)}


def test_starts_are_a_delay_apart_over_all_hosts_of_a_domain(rig):
    job = rig.open(*urls(A, 3), *urls("https://www.a.example", 3), delay=1)
    made = starts(rig, [job], 6)
    assert (len(made), gaps(made)) == (6, {1000})


def test_a_start_that_is_claimed_early_is_told_to_wait(rig):
    job = rig.open(*urls(A, 2), delay=1)
    job.lease().land()
    rig.wait(0.97)
    assert job.lease().lease.wait == 30


def test_a_request_that_left_late_puts_the_next_one_back(rig):
    job = rig.open(*urls(A, 2), delay=1)
    first = job.lease()
    rig.wait(0.5)
    first.land(sent_ago=100)
    rig.wait(0.8)
    assert job.lease() is None
    rig.wait(0.1)
    assert job.lease().start == first.start + 1401  # the clock's rounding must not shorten the delay


def test_the_next_start_waits_until_it_is_known_when_the_last_request_left(rig):
    job = rig.open(*urls(A, 3), delay=1)
    first = job.lease()
    rig.wait(1.5)
    assert job.lease() is None
    rig.store.run("confirm", requests=[{"batch": first.batch.id, "serial": first.lease.serial, "sent_ago": 980}])
    second = job.lease()
    assert second.start == first.start + 1521
    rig.after(LEASE - 1)
    assert job.lease() is None
    rig.after(2)
    assert job.lease() is None  # it may have left just before its lease lapsed
    rig.after(1)
    assert job.lease()


def test_a_request_that_was_never_sent_gives_its_start_back(rig):
    job = rig.open(*urls(A, 2), delay=60, max_requests=1)
    job.lease().land(None, unsent=True)
    assert job.lease().lease.wait == 0


def test_a_throttled_domain_holds_up_no_other(rig):
    job = rig.open(*urls(A, 3), *urls(B, 3), domains={"a.example": {"delay": 60}})
    assert sorted(job.drain()) == [f"{A}/0", *urls(B, 3)]


def test_the_narrowest_cap_holds_over_all_crawls(rig):
    wide, narrow = rig.open(*urls(A, 9), domain_concurrency=8), rig.open(*urls(A, 9), domain_concurrency=2)
    flights = [narrow.lease(), wide.lease()]
    rig.wait(5)
    assert (wide.lease(), narrow.lease()) == (None, None)
    flights[0].land()
    assert len(narrow.lease_all() + wide.lease_all()) == 1


def test_a_lax_crawl_neither_starves_a_strict_one_nor_breaks_its_delay(rig):
    lax = rig.open(*urls(A, 50))
    lax.lease().store()
    strict = rig.open(*urls(A, 50), delay=1)
    made = starts(rig, [lax, strict], 8.1)
    assert [job for job, _ in made] == [strict, lax] * 4
    assert gaps(made) == {1000}


@pytest.mark.parametrize("leave", ["pause", "stop", "delete"])
def test_a_strict_crawl_that_has_left_binds_nobody(rig, leave):
    strict, lax = rig.open(*urls(A, 5), delay=1), rig.open(*urls(A, 5))
    strict.lease().store()
    getattr(strict, leave)()
    rig.wait(1)
    assert len(lax.drain()) == 5


def test_a_crawl_that_lets_its_turn_pass_is_not_waited_for_again(rig):
    eager = rig.open(*urls(A, 9))
    eager.lease().store()
    rig.open(*urls(A, 9))
    assert eager.lease() is None
    rig.wait(0.3)
    assert len(eager.drain()) == 8


def test_a_gate_outlasts_the_delay_of_a_crawl_that_waits_at_it(rig):
    rig.open(f"{A}/").drain()
    rig.open(f"{A}/", delay=600)
    assert rig.redis.pexpiretime(keys.GATE + "a.example") > rig.store.now() + 600_000


def test_a_crowd_of_crawls_keeps_the_gate_small_and_its_strictest_delay(rig):
    rig.open(f"{A}/").drain()
    strict = rig.open(*urls(A, 500), delay=1)
    crowd = [rig.open(f"{A}/", f"{A}/2") for _ in range(24)]
    assert len(rig.store.record(keys.GATE + "a.example")["parties"]) <= 16
    made = starts(rig, [strict, *crowd], 70, step=1)
    assert min(gaps(made)) >= 1000
    assert {job.state for job in crowd} == {("stopping", "finished")}


def test_one_domain_takes_half_of_the_slots_while_another_has_work(rig):
    rig.staff(slots=8)
    greedy, other = rig.open(*urls(A, 20), domain_concurrency=8), rig.open(f"{B}/")
    assert len(greedy.lease_all()) == 4
    uncommitted = other.lease().land()
    rig.wait(1)
    assert greedy.lease() is None
    uncommitted.store()
    rig.wait(1)
    assert len(greedy.lease_all()) == 4


def test_retry_after_quiets_the_whole_domain_for_every_crawl(rig):
    told = rig.open(f"{A}/", f"{B}/")
    told.lease().land(quiet=30_000).again()
    other = rig.open("http://www.a.example/")
    rig.after(29.9)
    assert (told.drain(), other.drain()) == ([f"{B}/"], [])
    rig.after(0.1)
    assert other.drain() + told.drain() == ["http://www.a.example/", f"{A}/"]


def test_a_dead_workers_place_at_the_gate_is_freed(rig):
    dead, other = rig.open(f"{A}/", domain_concurrency=1), rig.open(f"{A}/", domain_concurrency=1)
    dead.lease()
    assert other.lease() is None
    rig.after(LEASE)
    assert other.lease()


def test_a_shorter_delay_on_resume_does_not_wait_out_the_longer_one_twice(rig):
    job = rig.open(*urls(A, 4), name="n", delay=5)
    job.lease().store()
    rig.start(name="n", delay=0)
    rig.wait(5)
    assert len(job.drain()) == 3


def test_a_limiter_and_a_crawl_share_one_budget(rig):
    limiter, job = FleetLimiter(rig.store, 1, wait=False), rig.open(*urls(A, 3), delay=1)
    limiter.allow("WWW.a.example")
    assert job.lease() is None
    rig.wait(1)
    assert job.lease()
    with pytest.raises(RateLimited):
        limiter.allow("a.example")
    limiter.allow("b.example")


def test_robots_txt_is_leased_once_for_each_crawl_and_its_crawl_delay_holds(rig):
    first, second = (rig.open(*urls(A, 3), ignore_robots=False) for _ in range(2))
    for job in (first, second):
        reading = job.lease()
        assert reading.lease.robots
        assert job.lease() is None
        reading.land(robots={"body": b"Crawl-delay: 2", "delay": 2000})
        rig.after(2)
    made = starts(rig, [first, second], 14, step=0.25)
    assert Counter(job for job, _ in made) == {first: 3, second: 3}
    assert min(gaps(made)) >= 2000


def test_an_unreachable_robots_txt_fails_what_was_queued_and_is_tried_again_for_more(rig):
    job = rig.open(*urls(A, 2), ignore_robots=False)
    job.lease().land("down", robots={"failure": {"reason": "robots-unreachable", "message": "503"}})
    flights = job.lease_all()
    assert [flight.lease.verdict.reason for flight in flights] == ["robots-unreachable"] * 2
    flights[0].fail("robots-unreachable")
    job.retry()
    assert job.lease().lease.robots


def test_robots_txt_is_leased_again_when_its_worker_dies(rig):
    job = rig.open(f"{A}/", ignore_robots=False)
    job.lease()
    rig.after(LEASE)
    assert job.lease().lease.robots


def test_robots_txt_is_read_again_after_a_day(rig):
    job = rig.open(*urls(A, 2), ignore_robots=False)
    job.lease().land(robots={"body": b"", "delay": 0})
    job.lease().store()
    rig.wait(86400)
    assert job.lease().lease.robots
