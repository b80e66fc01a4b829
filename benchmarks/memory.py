"""The memory that large items take, and how close crawls without end come to Redis's limit."""

import time
from collections.abc import Iterator
from pathlib import Path

import psutil

import celeriac
from benchmarks.bench import CELERIAC, Row, Setup, new_bench, until
from benchmarks.web import Shape, serving

_SPIDERS = Path(__file__).with_name("memory_spiders.py")
_LOCAL = {"delay": 0, "allow_network": ["127.0.0.0/8"]}


def _large_items(count: int, output: str) -> tuple[float, float, float, float]:
    """Returns the largest sizes of the worker, the command and Redis in MB, and Redis's slowest command in ms."""
    with serving(Shape(1, count, size=3000, children=count)) as web, new_bench() as bench:
        server = bench.redis("--slowlog-log-slower-than", 1000, "--slowlog-max-len", 10_000)[1]
        worker = bench.start(CELERIAC, "worker", "--concurrency", 4, "--spiders", _SPIDERS)
        command = bench.start(CELERIAC, "crawl", *web.seeds, "--spider", "LargeItems", "--delay", 0, "-o", output)
        processes, largest = [psutil.Process(each.pid) for each in (worker, command)], [0, 0]
        while command.poll() is None:
            largest = [max(size, each.memory_info().rss) for size, each in zip(largest, processes, strict=True)]
            time.sleep(0.02)
        assert command.returncode == 0, bench.log.read_text()[-3000:]
        slowest = max(entry["duration"] for entry in server.slowlog_get(10_000))
        return largest[0] / 1e6, largest[1] / 1e6, server.info("memory")["used_memory_peak"] / 1e6, slowest / 1000


def large_items(setup: Setup) -> Iterator[Row]:
    count = setup.scaled(300)
    for output in ("out.jsonl", "out.parquet"):
        worker, command, server, slowest = setup.medians(lambda output=output: _large_items(count, output))
        yield Row(
            f"{count} items of 5 MB, 4 slots, to `{Path(output).suffix}`",
            f"the worker takes {worker:.0f} MB, the command {command:.0f} MB and Redis {server:.0f} MB; "
            f"its slowest command takes {slowest:.0f} ms",
        )


def _runaways(count: int, limit: int) -> tuple[float, float]:
    """Returns the share of the limit that is in use once all the crawls wait, and the largest share before that."""
    with serving(Shape(count + 1, 40, size=3000)) as web, new_bench() as bench:
        url, server = bench.redis("--maxmemory", limit)
        bench.start(CELERIAC, "worker", "--concurrency", 16, "--spiders", _SPIDERS)
        with celeriac.connect(url) as client:
            until(lambda: client.fleet().workers)
            crawls = [client.crawl(seed, spider="Endless", **_LOCAL) for seed in web.seeds[1:]]
            until(lambda: all(crawl.status().waiting_on == "redis-full" for crawl in crawls), 300, pause=0.5)
            assert client.crawl(web.seeds[0], **_LOCAL).wait(timeout=120).pages == 40
        memory = server.info("memory")
        return memory["used_memory"] / limit, memory["used_memory_peak"] / limit


def runaways(setup: Setup) -> Iterator[Row]:
    for count in (1, 5):
        held, peak = setup.medians(lambda count=count: _runaways(count, 64 << 20))
        yield Row(
            f"crawls without end in a Redis of 64 MiB: {count}",
            f"they wait at {held:.0%} of the limit, the peak is {peak:.0%}, and a small crawl then finishes",
        )
