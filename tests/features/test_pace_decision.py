"""The pace's decision, against simulated sites and a simulated gate, on a clock that costs nothing."""

import heapq
import itertools
import math
import random
from collections import deque
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from celeriac.crawler.features.pace import AdaptivePace
from celeriac.crawler.features.pace.crowding import Crowding, after_latency
from celeriac.crawler.features.pace.decision import Answer, Memory, decide
from celeriac.crawler.features.points import Fetch
from celeriac.crawler.fetching.protocol import FetchError
from celeriac.crawler.frontier.entries import Entry
from celeriac.crawler.frontier.leases import Lease, Report
from celeriac.crawler.frontier.payloads import Fetched
from celeriac.crawler.request import Request
from celeriac.settings.spec import Spec
from tests.support.limiters import fixed_window, no_burst, sliding_window, token_bucket

PATIENCE = 66


@dataclass
class Run:
    seconds: float = 0
    refused: int = 0
    is_warned: bool = False
    least_cap: int = 1000
    pace: object = None


def crawl(pages, wait_at=lambda now: None, latency=None, *, cap=4, delay=0, says="503", adapts=True, seed=0):
    """Fetches a seed and then the other pages. `wait_at` refuses a request by saying how long it should have waited."""
    rng, run, flying, order = random.Random(seed), Run(), [], itertools.count()
    latency = latency or (lambda page, in_flight: rng.uniform(0.005, 0.05))
    now = first = 1000 + rng.uniform(0, 60)
    queue, answered, last, opens = deque([(0, True)]), 0, 0, 0
    while queue or flying:
        pace = run.pace
        start = max(now, opens, last + max(delay, pace.delay / 1000 if pace else 0))
        if queue and len(flying) < min(cap, (pace and pace.cap) or cap) and not (flying and flying[0][0] < start):
            now = last = start
            (page, is_new), in_flight = queue.popleft(), len(flying) + 1
            times = {"first_start": round(first * 1000), "start": round(now * 1000)}
            lease = Lease(0, "", "", pace=pace, in_flight=in_flight, answered=answered, **times)
            wait, took = wait_at(now), latency(page, in_flight)
            answer = Answer("answered" if wait is None else "refused", took, is_new, says != "503")
            heapq.heappush(flying, (now + took, next(order), page, lease, answer, wait))
            continue
        now, _, page, lease, answer, wait = heapq.heappop(flying)
        new = decide(lease, answer, cap, PATIENCE) if adapts else None
        if new and (not pace or (new.cut, new.step) > (pace.cut, pace.step)):
            run.pace, opens = new, max(opens, now + new.pause / 1000)
            run.is_warned |= Memory.of(new).crowding.is_proven
            run.least_cap = min(run.least_cap, new.cap or cap)
        if wait is None:
            answered += 1
            queue.extend((n, True) for n in range(1, pages) if page == 0)
        else:
            run.refused += 1
            queue.insert(rng.randrange(8, 200), (page, False))
            opens = max(opens, now + math.ceil(wait)) if says == "retry-after" else opens
    run.seconds = now - first
    return run


@pytest.mark.parametrize("says", ["429", "503", "retry-after"])
@pytest.mark.parametrize(("count", "seconds", "pages"), [(5, 1, 200), (10, 1, 250), (20, 1, 600), (30, 60, 100)])
@pytest.mark.parametrize("limiter", [sliding_window, fixed_window, token_bucket, no_burst])
def test_a_rate_limit_is_half_used_and_seldom_met(limiter, count, seconds, pages, says):
    for seed, (cap, delay) in enumerate([(4, 0), (4, 0), (1, 0), (8, 0), (4, seconds / count / 2)]):
        run = crawl(pages, limiter(count, seconds), cap=cap, delay=delay, says=says, seed=seed)
        assert run.seconds < 2 * pages * seconds / count
        assert run.refused < (pages + run.refused) / 6


def test_the_pace_comes_back_once_the_limit_is_gone():
    limit, calls = sliding_window(5, 1), itertools.count()
    run = crawl(500, lambda now: limit(now) if next(calls) < 100 else None)
    assert run.refused
    assert (run.pace.delay, run.pace.cap) == (0, None)


@pytest.mark.parametrize("before", [1, 10, 500])
def test_a_short_outage_costs_a_few_times_its_length(before):
    starts = []

    def outage(now):
        starts.append(now)
        return 1 if len(starts) > before and now < starts[before] + 5 else None

    assert crawl(1000, outage).seconds < crawl(1000).seconds + 25


@pytest.mark.parametrize("share", [0.01, 0.05, 0.1, 0.2])
def test_a_site_that_refuses_at_random_is_not_slowed_without_end(share):
    for seed in range(3):
        rng = random.Random(seed)
        assert crawl(2000, lambda now, rng=rng: 1 if rng.random() < share else None, delay=1).seconds < 2 * 2000


@pytest.mark.parametrize(
    "seconds", [lambda n: 0.05 * n * n, lambda n: 0.05 if n <= 3 else 4, lambda n: 0.02 * 1.8**n], ids="abc"
)
def test_a_site_that_cannot_bear_a_crowd_gets_fewer_at_once(seconds):
    run, fixed = (crawl(200, latency=lambda page, n: seconds(n), cap=12, adapts=on) for on in (True, False))
    assert run.is_warned
    assert run.seconds < fixed.seconds / 2


@pytest.mark.parametrize(
    "seconds",
    [
        lambda page, n: 1.5,
        lambda page, n: 0.2 * n,
        lambda page, n: 5 if page == 50 else 0.01,
        lambda page, n: 2 if 50 <= page < 54 else 0.01,
    ],
    ids=["always slow", "one at a time", "one slow page", "a worker that stalls"],
)
def test_a_healthy_site_is_never_held_back(seconds):
    run = crawl(300, latency=seconds)
    assert run.least_cap >= 4
    assert not run.is_warned


@pytest.mark.parametrize("is_heavy", [bool, lambda page: 100 < page < 200, lambda page: hash((page, 1)) % 5 == 0])
def test_heavy_pages_draw_no_warning_and_cost_little(is_heavy):
    run, fixed = (crawl(600, latency=lambda page, n: 1 if is_heavy(page) else 0.02, adapts=on) for on in (True, False))
    assert not run.is_warned
    assert run.seconds < 1.1 * fixed.seconds


@pytest.mark.parametrize(("in_flight", "answered", "health"), [(4, 9, "unclear"), (1, 9, "down"), (4, 0, "down")])
def test_a_time_out_in_a_crowd_does_not_count_against_a_site_that_has_answered(in_flight, answered, health):
    lease = Lease(0, "", "", in_flight=in_flight, answered=answered)
    fetch = Fetch(Entry(Request("https://shop.example/")), lease, Fetched(b"", "", latency=30), 1)
    fetch.error, fetch.report = FetchError("timeout", "too slow"), Report(health="down")
    AdaptivePace(SimpleNamespace(spec=Spec()), None).after_response(fetch)
    assert fetch.report.health == health


def test_one_slow_answer_by_itself_does_not_end_the_suspicion():
    """The site may still be working on the requests that went before it."""
    first = after_latency(Crowding(cap=1, suspected=30), 30, 1, 4)
    assert after_latency(first, 0.05, 1, 4).cap == 2
    assert after_latency(first, 30, 1, 4).cap == 0
