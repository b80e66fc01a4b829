"""Kills a fleet's processes at seeded random moments of one crawl, and counts what was lost, repeated or impolite."""

import random
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import celeriac
from benchmarks.bench import CELERIAC, Bench, Row, Setup, new_bench, until, urls_in
from benchmarks.web import Shape, Web, serving

_SEED = 1
_DOMAINS = 40
_DELAY = 0.1
_KILLS = 50


def _commands(bench: Bench, web: Web) -> dict[str, list[object]]:
    crawl = ["--name", "chaos", "--seeds", bench.seed_file(web.seeds), "--delay", _DELAY, "-o", "out.jsonl"]
    return {
        **{f"worker {n}": [CELERIAC, "worker", "--hostname", f"w{n}@chaos"] for n in range(3)},
        "beat": [CELERIAC, "beat", "--checkpoints", "checkpoints", "--checkpoint-interval", 5],
        "command": [CELERIAC, "crawl", *crawl],
    }


def _run(bench: Bench, web: Web, pages: int) -> Counter[str]:
    """Returns how often each kind of process was killed."""
    rng, killed = random.Random(_SEED), Counter[str]()
    url = bench.redis("--appendonly", "yes")[0]
    running = {"Redis": bench.processes[-1]} | {
        name: bench.start(*words) for name, words in _commands(bench, web).items()
    }
    for moment in sorted(rng.sample(range(1, pages * 9 // 10), _KILLS)):
        until(lambda moment=moment: web.pages_served() >= moment, 120, 0.01)
        time.sleep(rng.uniform(0, 0.3))
        name = rng.choices(list(running), weights=[1, 4, 4, 4, 1, 2])[0]
        running[name].kill()
        running[name].wait()
        running[name] = bench.start(*running[name].args)
        killed[name.split()[0]] += 1
    # The command gives up if Redis is down at the moment that it starts.
    while running["command"].wait(600) != 0:
        running["command"] = bench.start(*running["command"].args)
    with celeriac.connect(url) as client, suppress(celeriac.NotFound):
        assert len(client.list()) == 1, "the crawl ended before the last kill, and began again"
    return killed


def chaos(setup: Setup) -> Iterator[Row]:
    shape = Shape(_DOMAINS, setup.scaled(20_000) // _DOMAINS, latency=0.02, size=5000)
    pages = shape.domains * shape.pages
    with serving(shape) as web, new_bench() as bench:
        killed = _run(bench, web, pages)
        stored, traffic = urls_in(bench.folder / "out.jsonl"), web.traffic()
    lost, twice = pages - len(set(stored)), len(stored) - len(set(stored))
    early = [gap for gap in traffic.gaps() if gap < _DELAY]
    yield Row(
        f"{pages:,} pages, {killed.total()} kills ({', '.join(f'{name} {n}' for name, n in killed.most_common())})",
        f"{lost} pages lost, {twice} stored twice, {len(early)} requests inside a delay; "
        f"{traffic.pages - pages:,} fetched again",
    )
    if lost or twice or early:
        sys.exit(f"a promise was broken; the shortest gap was {min(traffic.gaps()):.4f} s")
