"""What a page costs Redis, what distance from Redis costs a fleet, and how a cluster divides the work."""

import os
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil
import redis

from benchmarks.bench import CELERIAC, Bench, Row, Setup, cpu_of, new_bench, until
from benchmarks.distance import at_a_distance
from benchmarks.web import Shape, Web, serving

_EVERYWHERE = "--scope", "any", "--allow-network", "127.0.0.0/8"
_DURABLE = "--appendonly", "yes", "--auto-aof-rewrite-percentage", 0
_SETTLING, _MEASURED = 8, 12


class _Costs(NamedTuple):
    """The pages a second of a settled crawl, and the microseconds of CPU for each."""

    rate: float
    busiest: float
    """Of the Redis that works most."""
    all_redis: float
    broker: float
    workers: float
    reader: float
    """Of the command that writes the items to a file."""


def _measure(
    bench: Bench, web: Web, servers: list[redis.Redis], crawl: tuple[object, ...], slots: int, command: Path = CELERIAC
) -> _Costs:
    workers = [bench.start(command, "worker", "--concurrency", slots) for _ in range(os.cpu_count() or 1)]
    reader = bench.start(command, "crawl", "--seeds", bench.seed_file(web.seeds), "-o", "out.jsonl", *crawl)
    broker = redis.Redis.from_url(url) if (url := bench.env.get("CELERIAC_BROKER_URL")) else None

    def read() -> list[float]:
        *of_workers, of_reader = (sum(psutil.Process(each.pid).cpu_times()[:2]) for each in (*workers, reader))
        others = [cpu_of(broker) if broker else 0, sum(of_workers), of_reader]
        return [time.perf_counter(), web.pages_served(), *others, *map(cpu_of, servers)]

    until(lambda: web.pages_served() >= len(web.seeds))
    time.sleep(_SETTLING)
    before = read()
    time.sleep(_MEASURED)
    seconds, pages, *used = (after - earlier for after, earlier in zip(read(), before, strict=True))
    costs = [each / pages * 1e6 for each in used]
    return _Costs(pages / seconds, max(costs[3:]), sum(costs[3:]), *costs[:3])


def _growing(command: Path) -> _Costs:
    with serving(Shape(200, 10**9, latency=0.1, foreign=2)) as web, new_bench() as bench:
        return _measure(bench, web, [bench.redis(*_DURABLE)[1]], ("--delay", 1, *_EVERYWHERE), 24, command)


def _fast(setup: Setup, command: Path) -> float:
    with serving(Shape(1, pages := setup.scaled(50_000))) as web, new_bench() as bench:
        server = bench.redis()[1]
        for _ in range(os.cpu_count() or 1):
            bench.start(command, "worker", "--concurrency", 8)
        bench.time(command, "crawl", *web.seeds, "--delay", 0, "--domain-concurrency", 8, "-o", "out.jsonl")
        return cpu_of(server) / pages * 1e6


def page_cost(setup: Setup) -> Iterator[Row]:
    def measure() -> tuple[float, ...]:
        growing = [_growing(command) for command in (CELERIAC, setup.release)]
        in_all = [each.all_redis + each.workers + each.reader for each in growing]
        return *(each.busiest for each in growing), *in_all, _fast(setup, CELERIAC), _fast(setup, setup.release)

    costs, broad = setup.medians(measure), "a growing crawl of 200 domains, with `--delay 1`"
    works = ("Redis's", broad), ("all processes'", broad), ("Redis's", "one fast site")
    for (whose, work), cost, old in zip(works, costs[::2], costs[1::2], strict=True):
        yield Row(f"{whose} CPU for a page of {work}", f"{cost:.0f} µs, {cost / old:.2f} of the release's {old:.0f}")


def round_trips(setup: Setup) -> Iterator[Row]:
    delay, broken = 0.2, []

    def measure() -> tuple[float]:
        with serving(Shape(20, 10_000, size=5000)) as web, new_bench() as bench:
            with at_a_distance(bench.redis()[0], round_trip=0.03) as bench.env["CELERIAC_REDIS_URL"]:
                for words in (["worker"], ["worker"], ["beat"]):
                    bench.start(CELERIAC, *words)
                bench.start(CELERIAC, "crawl", *web.seeds, "--delay", delay, "-o", "out.jsonl")
                until(lambda: web.pages_served() >= 1200, 120)
                before, started = web.pages_served(), time.perf_counter()
                time.sleep(_MEASURED)
                rate = (web.pages_served() - before) / (time.perf_counter() - started)
            broken.extend(gap for gap in web.traffic().gaps() if gap < delay)
            return (rate,)

    yield Row(
        "20 sites that allow 100 pages a second, with Redis 30 ms away",
        f"{setup.medians(measure)[0]:.0f} pages a second; {len(broken)} delays broken",
    )


def primaries(setup: Setup) -> Iterator[Row]:
    shape = Shape(setup.scaled(2400), 10**9, latency=0.1, size=3000, foreign=8)

    def measure(count: int) -> _Costs:
        with serving(shape) as web, new_bench() as bench:
            if count:
                servers = bench.cluster(count, 0, *_DURABLE)[1]
            else:
                bench.env["CELERIAC_BROKER_URL"], servers = bench.redis()[0], [bench.redis(*_DURABLE)[1]]
            return _measure(bench, web, servers, ("--delay", 1, *_EVERYWHERE), 48)

    runs = [[measure(count) for count in (0, 1, 3, 6)] for _ in range(setup.runs)]
    medians = [_Costs(*map(statistics.median, zip(*each, strict=True))) for each in zip(*runs, strict=True)]
    for work, costs in zip(("a single server", "1 primary", "3 primaries", "6 primaries"), medians, strict=True):
        yield Row(
            f"{shape.domains:,} domains with eight in ten links between them, on {work}",
            f"{costs.busiest:.0f} µs a page on the busiest ({costs.busiest / medians[1].busiest:.2f} of 1 primary's, "
            f"{costs.busiest / medians[0].busiest:.2f} of the single server's), {costs.all_redis:.0f} on all; "
            f"the broker takes {costs.broker:.0f}, the workers {costs.workers:.0f} and the reader {costs.reader:.0f}, "
            f"at {costs.rate:.0f} pages a second",
        )
