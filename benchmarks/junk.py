"""What the warnings and `--skip junk` add to a crawl of the three manuals, which have no junk to speak of."""

import json
import resource
import statistics
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import redis

from benchmarks.bench import CELERIAC, Row, Setup, new_bench, urls_in
from benchmarks.fleets import start_workers
from benchmarks.races import serving_manuals

_WITHOUT_WARNINGS = sys.executable, Path(__file__).with_name("without_warnings.py")
_CRAWL = "crawl", "--name", "manuals", "--delay", 0, "--domain-concurrency", 8, "-o", "out.jsonl"
_SKIP_JUNK = "--skip", "junk"


class Run(NamedTuple):
    seconds: float
    cpu: float
    """The CPU seconds of the command and its private fleet, Redis included."""
    pages: set[str]


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _run(command: Sequence[object]) -> Run:
    with new_bench() as bench:
        before = _cpu_of_children()
        seconds = bench.time(*command, "--fail-on", "warning")
        return Run(seconds, _cpu_of_children() - before, set(urls_in(bench.folder / "out.jsonl")))


def _compare(setup: Setup, plain: Sequence[object], dearer: Sequence[object]) -> tuple[str, set[str]]:
    """Runs the two commands in turn. Returns how they compare, and the pages that only the first one stored."""
    pairs = [(_run(plain), _run(dearer)) for _ in range(setup.runs)]
    said = []
    for field, unit in (("seconds", "s"), ("cpu", "s of CPU")):
        less, more = (statistics.median(getattr(run, field) for run in runs) for runs in zip(*pairs, strict=True))
        said.append(f"{more:.1f} against {less:.1f} {unit} ({more / less - 1:+.0%})")
    return "; ".join(said), {url for first, second in pairs for url in first.pages - second.pages}


def _on_a_shared_fleet(seeds: list[str], *options: str) -> tuple[int, int, dict[str, str]]:
    """Returns the number of pages, the bytes of the crawl's hashes in Redis, and why each URL was skipped."""
    with new_bench() as bench:
        url, server = bench.redis()
        start_workers(bench, url, 2)
        bench.time(CELERIAC, *_CRAWL, *seeds, *options)
        command = [CELERIAC, "failures", "manuals", "--skipped", "--json"]
        listed = subprocess.run(command, env=bench.env, capture_output=True, check=True).stdout.splitlines()
        reasons = {
            skip["url"].rstrip("/"): skip["reason"] for skip in map(json.loads, listed) if skip["outcome"] == "skipped"
        }
        return len(urls_in(bench.folder / "out.jsonl")), _bytes_of_hashes(server), reasons


def _bytes_of_hashes(server: redis.Redis) -> int:
    """Features keep their state in hashes. The item log and Celery's queues, which come and go, are none."""
    return sum(server.memory_usage(key, samples=0) or 0 for key in server.scan_iter(_type="hash"))


def warnings(setup: Setup) -> Iterator[Row]:
    with serving_manuals() as seeds:
        said, _ = _compare(setup, (*_WITHOUT_WARNINGS, *_CRAWL, *seeds), (CELERIAC, *_CRAWL, *seeds))
    yield Row("the manuals with the warnings, against without", said)


def junk(setup: Setup) -> Iterator[Row]:
    with serving_manuals() as seeds:
        said, left_out = _compare(setup, (CELERIAC, *_CRAWL, *seeds), (CELERIAC, *_CRAWL, *seeds, *_SKIP_JUNK))
        _, plain_bytes, _ = _on_a_shared_fleet(seeds)
        pages, junk_bytes, reasons = _on_a_shared_fleet(seeds, *_SKIP_JUNK)
    # Which of two copies is kept may differ from run to run, so they are counted in one.
    skipped = ", ".join(f"{reason} {list(reasons.values()).count(reason)}" for reason in sorted(set(reasons.values())))
    yield Row("the manuals with `--skip junk`, against without", said)
    yield Row("what that adds to Redis", f"{(junk_bytes - plain_bytes) / pages:.0f} bytes for each of {pages:,} pages")
    yield Row("what it leaves out", f"{len(left_out)} pages; {skipped}")
    print(*(f"{url} {reasons.get(url)}" for url in sorted(left_out)), sep="\n", file=sys.stderr)
