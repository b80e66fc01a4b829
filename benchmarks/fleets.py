"""What a fleet does with many domains, slow servers, a long crawl, and nothing at all."""

import os
import time
from collections.abc import Iterator

import psutil

import celeriac
from benchmarks.bench import CELERIAC, Bench, Row, Setup, cpu_of, new_bench, until
from benchmarks.web import Shape, Traffic, serving

_SETTLED = 20


def _private_crawl(shape: Shape, seconds: int, *options: object) -> tuple[float, Traffic]:
    """When the command started, and what the sites saw."""
    with serving(shape) as web, new_bench() as bench:
        seeds, started = bench.seed_file(web.seeds), time.time()
        bench.time(CELERIAC, "crawl", "--seeds", seeds, "--max-time", seconds, "-o", "out.jsonl", *options)
        return started, web.traffic()


def broad(setup: Setup) -> Iterator[Row]:
    domains, broken = setup.scaled(500), []

    def measure() -> tuple[float]:
        started, traffic = _private_crawl(Shape(domains, 1000, latency=0.1), _SETTLED + 20, "--delay", 1)
        broken.extend(gap for gap in traffic.gaps() if gap < 1)
        return (sum(0 <= at - started - _SETTLED < 20 for times in traffic.arrivals for at in times) / 20,)

    rate = setup.medians(measure)[0]
    worst = f", the shortest gap {min(broken):.4f} s" if broken else ""
    delays = f"{len(broken)} delays broken{worst}"
    yield Row(
        f"{domains} domains, 100 ms latency, `--delay 1`",
        f"{rate:.0f} pages a second, {rate / domains:.0%} of what politeness allows; {delays}",
    )


def slow(setup: Setup) -> Iterator[Row]:
    def measure() -> tuple[float, float]:
        started, traffic = _private_crawl(Shape(200, 1000, latency=1), 30, "--delay", 0)
        reached = next((at - started for at, count in traffic.peaks if count >= 400), float("inf"))
        return reached, traffic.peaks[-1][1]

    reached, peak = setup.medians(measure)
    yield Row(
        "200 domains, 1 s latency, autoscaled", f"400 requests in flight after {reached:.0f} s; at most {peak:.0f}"
    )


def start_workers(bench: Bench, url: str, count: int, *options: object) -> list[psutil.Process]:
    started = [bench.start(CELERIAC, "worker", "--hostname", f"w{n}@bench", *options) for n in range(count)]
    with celeriac.connect(url) as client:
        until(lambda: len(client.fleet().workers) == count)
    return [psutil.Process(process.pid) for process in started]


def _shared_crawl(shape: Shape) -> tuple[float, float]:
    """The microseconds of CPU for a page in the workers and Redis together, and a worker's largest size in MB."""
    pages = shape.domains * shape.pages
    with serving(shape) as web, new_bench() as bench:
        url, server = bench.redis()
        workers, largest = start_workers(bench, url, os.cpu_count() or 1, "--concurrency", 8), 0

        def cpu() -> float:
            return cpu_of(server) + sum(sum(worker.cpu_times()[:2]) for worker in workers)

        with celeriac.connect(url) as client:
            before = cpu()
            crawl = client.crawl(web.seeds, delay=0, domain_concurrency=8, allow_network=["127.0.0.0/8"])
            for status in crawl.telemetry():
                largest = max(largest, *(worker.memory_info().rss for worker in workers))
                stored = status.pages
        assert stored == pages, f"{stored} of {pages} pages were stored"
        return (cpu() - before) / pages * 1e6, largest / 1e6


def long(setup: Setup) -> Iterator[Row]:
    few, many = setup.scaled(50_000), setup.scaled(500_000)
    cost, size, long_cost, long_size = setup.medians(
        lambda: _shared_crawl(Shape(1, few)) + _shared_crawl(Shape(1, many))
    )
    yield Row(
        f"{many:,} pages against {few:,}",
        f"{long_cost:,.0f} against {cost:,.0f} µs of CPU for a page ({long_cost / cost - 1:+.0%}); "
        f"a worker takes {long_size:.0f} against {size:.0f} MB ({long_size / size - 1:+.0%})",
    )


def idle(setup: Setup) -> Iterator[Row]:
    with new_bench() as bench:
        workers = start_workers(bench, bench.redis()[0], 2)
        bench.start(CELERIAC, "beat")
        time.sleep(3)

        def measure() -> tuple[float]:
            before = sum(sum(worker.cpu_times()[:2]) for worker in workers)
            time.sleep(10)
            return ((sum(sum(worker.cpu_times()[:2]) for worker in workers) - before) / 10 / len(workers),)

        yield Row("an idle fleet", f"{setup.medians(measure)[0]:.2%} of a core for each worker")
