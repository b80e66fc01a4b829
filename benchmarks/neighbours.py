"""What crawls that share a fleet do to one another."""

import socket
import statistics
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

import psutil
import redis

import celeriac
from benchmarks.bench import Row, Setup, cpu_of, new_bench, until
from benchmarks.fleets import start_workers
from benchmarks.web import Shape, serving

_LOCAL: dict[str, Any] = {"allow_network": ["127.0.0.0/8"]}
_SMALL = 4000
_RESOLVER = """
import socket, time, celeriac

class Unused(celeriac.Spider):
    pass

def getaddrinfo(host, *args, real=socket.getaddrinfo, **kwargs):
    if str(host).endswith(".invalid"):
        time.sleep(0.02)
        raise socket.gaierror(socket.EAI_NONAME, "no such name")
    return real(host, *args, **kwargs)

socket.getaddrinfo = getaddrinfo
"""
"""Each worker loads this, so that the names that do not exist are never asked of a real name server."""


class _Fleet(NamedTuple):
    client: celeriac.Client
    server: redis.Redis
    workers: list[psutil.Process]

    def redis_cpu(self) -> float:
        return cpu_of(self.server)

    def cpu(self) -> float:
        """The seconds that the workers, Redis and this process, which is the client, have used."""
        return sum(sum(worker.cpu_times()[:2]) for worker in self.workers) + self.redis_cpu() + time.process_time()


@contextmanager
def _fleet(workers: int, slots: int) -> Iterator[_Fleet]:
    with new_bench() as bench:
        url, server = bench.redis()
        (resolver := bench.folder / "resolver.py").write_text(_RESOLVER)
        processes = start_workers(bench, url, workers, "--concurrency", slots, "--spiders", resolver)
        with celeriac.connect(url) as client:
            yield _Fleet(client, server, processes)


def _finish(crawls: list[celeriac.Crawl]) -> int:
    """Waits for the crawls, and returns how many pages they stored."""
    return sum(crawl.wait(timeout=600).pages for crawl in crawls)


def rich_neighbour(setup: Setup) -> Iterator[Row]:
    def measure() -> tuple[float, float]:
        with serving(Shape(2, 40)) as small, serving(Shape(1, 10**9, children=200)) as rich, _fleet(1, 8) as fleet:

            def seconds(seed: str) -> float:
                started = time.perf_counter()
                assert _finish([fleet.client.crawl(seed, delay=0.1, **_LOCAL)]) == 40
                return time.perf_counter() - started

            alone = seconds(small.seeds[0])
            fleet.client.crawl(rich.seeds, delay=0, **_LOCAL)
            until(lambda: rich.pages_served() > 100)
            return alone, seconds(small.seeds[1])

    alone, beside = setup.medians(measure)
    yield Row(
        "40 pages at `--delay 0.1`, beside a crawl with 200 new links a page",
        f"{beside:.1f} s, against {alone:.1f} s alone",
    )


def _dead_seeds(count: int, stack: ExitStack, kind: str) -> list[str]:
    """Each is a domain of its own that has no name, refuses connections, or accepts them and never answers."""
    if kind == "have no name":
        return [f"http://site-{n}.invalid/" for n in range(count)]
    seeds = []
    for n in range(count):
        held = stack.enter_context(socket.socket())
        held.bind((f"127.78.{n // 250}.{n % 250 + 1}", 0))
        if kind == "time out":
            held.listen()
        seeds.append("http://{}:{}/".format(*held.getsockname()))
    return seeds


def dead_seeds(setup: Setup) -> Iterator[Row]:
    count = setup.scaled(15_000)

    def measure(kind: str) -> tuple[float]:
        with serving(Shape(3, 10)) as web, _fleet(2, 16) as fleet, ExitStack() as stack:
            seeds = _dead_seeds(count, stack, kind)
            # A live seed is not reached until those before it have been tried, which takes a time-out each.
            for n, seed in enumerate(web.seeds):
                seeds.insert(n * (10 if kind == "time out" else count // 2), seed)
            fleet.client.crawl(seeds, delay=1, **_LOCAL)
            until(lambda: web.pages_served() == 30, 600)
            return (max(times[-1] - times[1] for times in web.traffic().arrivals),)

    for kind in ("refuse", "time out", "have no name"):
        slowest = setup.medians(partial(measure, kind))[0]
        yield Row(f"live sites that need 9 s, among {count:,} seeds that {kind}", f"{slowest:.1f} s for the slowest")


def small_crawls(setup: Setup) -> Iterator[Row]:
    sites = setup.scaled(400)

    def cost(is_split: bool, delay: int) -> tuple[float, float]:
        with serving(Shape(sites + 8, 5, size=_SMALL)) as web, _fleet(2, 16) as fleet:
            warm_up, seeds = web.seeds[:8], web.seeds[8:]
            _finish([fleet.client.crawl(seed, delay=0, **_LOCAL) for seed in warm_up])
            before, started = fleet.cpu(), time.perf_counter()
            crawls = [fleet.client.crawl(each, delay=delay, **_LOCAL) for each in (seeds if is_split else [seeds])]
            assert _finish(crawls) == 5 * sites
            return fleet.cpu() - before, time.perf_counter() - started

    for delay in (0, 1):
        one, one_took, many, many_took = setup.medians(lambda delay=delay: cost(False, delay) + cost(True, delay))
        yield Row(
            f"{sites} crawls of 5 pages with `--delay {delay}`, against one crawl of the same sites",
            f"{many:.1f} against {one:.1f} s of CPU ({many / one:.2f} times), "
            f"in {many_took:.1f} against {one_took:.1f} s",
        )


def steady(setup: Setup) -> Iterator[Row]:
    count = setup.scaled(2000)

    def measure() -> tuple[float, ...]:
        with serving(Shape(count, 5, size=_SMALL)) as web, new_bench() as bench:
            url, _ = bench.redis()
            with celeriac.connect(url) as client:
                crawls = [client.crawl(seed, delay=0, **_LOCAL) for seed in web.seeds]
                start_workers(bench, url, 2, "--concurrency", 16)
                started, ends = time.perf_counter(), []
                for crawl in crawls:
                    assert _finish([crawl]) == 5
                    ends.append(time.perf_counter() - started)
            return *statistics.quantiles(ends), ends[-1]

    times = ", ".join(f"{seconds:.0f}" for seconds in setup.medians(measure))
    yield Row(f"{count:,} crawls of 5 pages, all waiting at the start", f"each quarter has finished after {times} s")


def waiting(setup: Setup) -> Iterator[Row]:
    def measure(count: int) -> tuple[float, float]:
        with serving(Shape(8, 10**6, latency=1)) as web, _fleet(1, 4) as fleet:
            fleet.client.crawl(web.seeds, delay=0, tenant="busy", **_LOCAL)
            for n in range(count):
                fleet.client.crawl(web.seeds[n % 8], delay=0, tenant="waiting", **_LOCAL)
            time.sleep(2)
            before = fleet.redis_cpu()
            time.sleep(10)
            load, started = (fleet.redis_cpu() - before) / 10, time.perf_counter()
            assert len([crawl.status() for crawl in fleet.client.list(tenant="waiting", limit=50)]) == min(count, 50)
            return load, time.perf_counter() - started

    many = setup.scaled(10_000)
    few_load, few_page, load, page = setup.medians(lambda: measure(100) + measure(many))
    yield Row(
        f"{many:,} crawls that wait for slots, against 100",
        f"Redis uses {load:.1%} against {few_load:.1%} of a core; "
        f"a page of 50 statuses takes {page * 1000:.0f} against {few_page * 1000:.0f} ms",
    )
