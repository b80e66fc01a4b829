"""The same crawl by celeriac and by its peers, timed as whole processes, in turn."""

import json
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.bench import CELERIAC, Bench, Row, Setup, free_port, is_listening, new_bench, until, urls_in
from benchmarks.web import Shape, Web, serving

_PEERS = Path(__file__).with_name("peers")
_MANUALS = ("python3.*/html", "postgresql-doc-*/html", "sqlite3")
_OUT = "out.jsonl"


@contextmanager
def serving_manuals() -> Iterator[list[str]]:
    port, hosts = free_port("127.78.0.1"), [f"127.78.0.{n}" for n in (1, 2, 3)]
    roots = [next(Path("/usr/share/doc").glob(f"{manual}/index.html")).parent for manual in _MANUALS]
    sites = " ".join(
        f"server {{ listen {host}:{port}; root {root}; }}" for host, root in zip(hosts, roots, strict=True)
    )
    with new_bench() as bench:
        (config := bench.folder / "nginx.conf").write_text(
            f"daemon off; master_process off; pid {bench.folder}/pid; events {{}} "
            f"http {{ include /etc/nginx/mime.types; access_log off; sendfile on; {sites} }}"
        )
        bench.start(shutil.which("nginx") or "/usr/sbin/nginx", "-e", "/dev/null", "-c", config)
        until(lambda: is_listening(hosts[-1], port))
        yield [f"http://{host}:{port}/index.html" for host in hosts]


def _crawl(setup: Setup, crawler: str, seeds: list[str]) -> tuple[float, set[str]]:
    """The seconds that it took, and the pages that it saved."""
    with new_bench() as bench:
        if crawler == "wget":
            options = ("--quiet", "--no-proxy", "--recursive", "--level=inf", "--follow-tags=a,area")
            seconds = bench.time("wget", *options, *seeds, statuses=(0, 8))  # 8 is for a broken link
            return seconds, {f"http://{path.relative_to(bench.folder)}" for path in bench.folder.rglob("*.html")}
        command = {
            "celeriac": (CELERIAC, "crawl", "--delay", 0, "--domain-concurrency", 8, "-o"),
            "Scrapy, tuned": (setup.peers, _PEERS / "run_scrapy.py", "tuned"),
            "Scrapy, as usually written": (setup.peers, _PEERS / "run_scrapy.py", "usual"),
            "Crawlee": (setup.peers, _PEERS / "run_crawlee.py"),
        }[crawler]
        return bench.time(*command, _OUT, *seeds), set(urls_in(bench.folder / _OUT))


def _two_scrapy_redis(setup: Setup, bench: Bench, web: Web, pages: int) -> float:
    """The seconds until the last page was served: the two would wait for more work for ever."""
    url, started, before = bench.redis()[0], time.perf_counter(), web.pages_served()
    for n in range(2):
        bench.start(setup.peers, _PEERS / "run_scrapy.py", url, f"{n}.jsonl", *web.seeds)
    until(lambda: web.pages_served() - before >= pages, 3600, 0.1)
    return time.perf_counter() - started


def _race(setup: Setup, crawlers: list[str], seeds: list[str]) -> tuple[dict[str, float], int]:
    times: dict[str, list[float]] = {crawler: [] for crawler in crawlers}
    pages = {}
    for _ in range(setup.runs):
        for crawler in crawlers:
            seconds, pages[crawler] = _crawl(setup, crawler, seeds)
            times[crawler].append(seconds)
            print(f"{crawler}: {len(pages[crawler]):,} pages in {seconds:.2f} s", file=sys.stderr)
        if missed := pages["Scrapy, tuned"] - pages["celeriac"]:
            sys.exit(f"celeriac missed {len(missed)} pages, such as {min(missed)}")
    return {crawler: statistics.median(spent) for crawler, spent in times.items()}, len(pages["celeriac"])


def _compared(times: dict[str, float]) -> str:
    ours = times["celeriac"]
    others = [
        f"{name} {seconds:.1f} s ({seconds / ours:.2f}×)" for name, seconds in times.items() if name != "celeriac"
    ]
    return "; ".join([f"{ours:.1f} s", *others])


def manuals(setup: Setup) -> Iterator[Row]:
    with serving_manuals() as seeds:
        crawlers = ["celeriac", "Scrapy, tuned", "Scrapy, as usually written", "Crawlee", "wget"]
        times, pages = _race(setup, crawlers, seeds)
    yield Row(f"three real manuals, {pages:,} pages", _compared(times))
    if setup.plot:
        title = f"Seconds to crawl three real manuals ({pages:,} pages), start-up included"
        subprocess.run([setup.peers, _PEERS / "plot.py", setup.plot, title, json.dumps(times)], check=True)


def one_site(setup: Setup) -> Iterator[Row]:
    with serving(Shape(1, setup.scaled(50_000))) as web:
        times, pages = _race(setup, ["celeriac", "Scrapy, tuned"], web.seeds)

        def measure() -> tuple[float]:
            with new_bench() as bench:
                return (_two_scrapy_redis(setup, bench, web, pages),)

        times["two scrapy-redis processes"] = setup.medians(measure)[0]
    yield Row(f"one site of {pages:,} pages, 30 KB and 50 links each", _compared(times))


def one_page(setup: Setup) -> Iterator[Row]:
    with serving(Shape(1, 1)) as web:
        times = _race(setup, ["celeriac", "Scrapy, tuned"], web.seeds)[0]
    ours, theirs = times.values()
    yield Row("one page, start to exit", f"{ours:.2f} s, which is {ours / theirs:.2f} times Scrapy's {theirs:.2f} s")
