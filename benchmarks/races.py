"""The same crawl by celeriac and by its peers, timed as whole processes, in turn."""

import json
import resource
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.bench import CELERIAC, Bench, Row, Setup, free_port, is_listening, new_bench, until, urls_in
from benchmarks.web import Shape, Web, serving

_PEERS = Path(__file__).with_name("peers")
_MANUALS = ("python3.*/html", "postgresql-doc-*/html", "sqlite3")
_OUT = "out.jsonl"


_LIKE_THE_WEB = """
    ssl_certificate {0}/certificate.pem; ssl_certificate_key {0}/key.pem; gzip on;
    location / {{ echo_sleep 0.05; echo_exec @file; }} location @file {{ }}
"""


class _Job(NamedTuple):
    """What a race asks for: the flags that tell celeriac, and the mode that tells Scrapy."""

    flags: tuple[object, ...] = ()
    mode: str = "tuned"


class _Spent(NamedTuple):
    seconds: float
    cpu: float


@contextmanager
def serving_manuals(like_the_web: Path | None = None) -> Iterator[list[str]]:
    """With `like_the_web`, a folder for the certificate, they come over TLS, gzipped and 50 ms late."""
    port, hosts = free_port("127.78.0.1"), [f"127.78.0.{n}" for n in (1, 2, 3)]
    roots = [next(Path("/usr/share/doc").glob(f"{manual}/index.html")).parent for manual in _MANUALS]
    more = "ssl;" + _LIKE_THE_WEB.format(like_the_web) if like_the_web else ";"
    sites = " ".join(
        f"server {{ root {root}; listen {host}:{port} {more} }}" for host, root in zip(hosts, roots, strict=True)
    )
    with new_bench() as bench:
        if like_the_web:
            names = "subjectAltName=" + ",".join(f"IP:{host}" for host in hosts)
            files = "-keyout", like_the_web / "key.pem", "-out", like_the_web / "certificate.pem"
            bench.time("openssl", "req", "-x509", "-nodes", "-subj", "/CN=manuals", "-addext", names, *files)
        (config := bench.folder / "nginx.conf").write_text(
            "load_module /usr/lib/nginx/modules/ngx_http_echo_module.so; "
            * bool(like_the_web)
            + f"daemon off; master_process off; pid {bench.folder}/pid; events {{}} "
            f"http {{ include /etc/nginx/mime.types; access_log off; sendfile on; {sites} }}"
        )
        bench.start(shutil.which("nginx") or "/usr/sbin/nginx", "-e", "/dev/null", "-c", config)
        until(lambda: is_listening(hosts[-1], port))
        yield [f"{'https' if like_the_web else 'http'}://{host}:{port}/index.html" for host in hosts]


def _cpu_of_children() -> float:
    """The seconds that all processes which have ended, and their own children, have used."""
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _crawl(setup: Setup, crawler: str, seeds: list[str], job: _Job) -> tuple[_Spent, set[str]]:
    """What it took, and the pages that it saved."""
    with new_bench() as bench:
        before = _cpu_of_children()
        if crawler == "wget":
            options = ("--quiet", "--no-proxy", "--recursive", "--level=inf", "--follow-tags=a,area")
            seconds = bench.time("wget", *options, *seeds, statuses=(0, 8))  # 8 is for a broken link
            saved = {f"http://{path.relative_to(bench.folder)}" for path in bench.folder.rglob("*.html")}
            return _Spent(seconds, _cpu_of_children() - before), saved
        command = {
            "celeriac": (CELERIAC, "crawl", "--delay", 0, "--domain-concurrency", 8, *job.flags, "-o"),
            "Scrapy, tuned": (setup.peers, _PEERS / "run_scrapy.py", job.mode),
            "Scrapy, as usually written": (setup.peers, _PEERS / "run_scrapy.py", "usual"),
            "Crawlee": (setup.peers, _PEERS / "run_crawlee.py"),
        }[crawler]
        seconds = bench.time(*command, _OUT, *seeds)
        return _Spent(seconds, _cpu_of_children() - before), set(urls_in(bench.folder / _OUT))


def _two_scrapy_redis(setup: Setup, bench: Bench, web: Web, pages: int) -> float:
    """The seconds until the last page was served: the two would wait for more work for ever."""
    url, started, before = bench.redis()[0], time.perf_counter(), web.pages_served()
    for n in range(2):
        bench.start(setup.peers, _PEERS / "run_scrapy.py", url, f"{n}.jsonl", *web.seeds)
    until(lambda: web.pages_served() - before >= pages, 3600, 0.1)
    return time.perf_counter() - started


def _race(setup: Setup, crawlers: list[str], seeds: list[str], job: _Job) -> tuple[dict[str, _Spent], int]:
    runs: dict[str, list[_Spent]] = {crawler: [] for crawler in crawlers}
    pages = {}
    for _ in range(setup.runs):
        for crawler in crawlers:
            spent, pages[crawler] = _crawl(setup, crawler, seeds, job)
            runs[crawler].append(spent)
            print(f"{crawler}: {len(pages[crawler]):,} pages in {spent.seconds:.2f} s", file=sys.stderr)
        if missed := pages["Scrapy, tuned"] - pages["celeriac"]:
            sys.exit(f"celeriac missed {len(missed)} pages, such as {min(missed)}")
    medians = {name: _Spent(*map(statistics.median, zip(*each, strict=True))) for name, each in runs.items()}
    return medians, len(pages["celeriac"])


def _compared(spent: dict[str, _Spent]) -> str:
    ours = spent["celeriac"]
    others = [
        f"{name} {each.seconds:.1f} s ({each.seconds / ours.seconds:.2f}×; {each.cpu:.1f} s of CPU)"
        for name, each in spent.items()
        if name != "celeriac"
    ]
    return "; ".join([f"{ours.seconds:.1f} s ({ours.cpu:.1f} s of CPU)", *others])


def manuals(setup: Setup) -> Iterator[Row]:
    with serving_manuals() as seeds:
        crawlers = ["celeriac", "Scrapy, tuned", "Scrapy, as usually written", "Crawlee", "wget"]
        spent, pages = _race(setup, crawlers, seeds, _Job())
    yield Row(f"three real manuals, {pages:,} pages", _compared(spent))
    if setup.plot:
        times = {name: each.seconds for name, each in spent.items()}
        title = f"Seconds to crawl three real manuals ({pages:,} pages), start-up included"
        subprocess.run([setup.peers, _PEERS / "plot.py", setup.plot, title, json.dumps(times)], check=True)


def _duel(setup: Setup, work: str, job: _Job, like_the_web: Path | None = None) -> Iterator[Row]:
    with serving_manuals(like_the_web) as seeds:
        yield Row(f"the manuals {work}", _compared(_race(setup, ["celeriac", "Scrapy, tuned"], seeds, job)[0]))


def tls(setup: Setup) -> Iterator[Row]:
    with new_bench() as bench:
        job = _Job(("--ca-bundle", bench.folder / "certificate.pem"))
        yield from _duel(setup, "over TLS, with gzip and 50 ms of latency", job, bench.folder)


def selectors(setup: Setup) -> Iterator[Row]:
    spider = Path(__file__).with_name("five_fields.py")
    return _duel(setup, "with a spider that reads five fields", _Job(("--spider", spider), "fields"))


def markdown(setup: Setup) -> Iterator[Row]:
    job = _Job(("--extract", "markdown", "--main-content"), "markdown")
    return _duel(setup, "to main-content Markdown, against Scrapy with trafilatura", job)


def one_site(setup: Setup) -> Iterator[Row]:
    with serving(Shape(1, setup.scaled(50_000))) as web:
        spent, pages = _race(setup, ["celeriac", "Scrapy, tuned"], web.seeds, _Job())

        def measure() -> tuple[float]:
            with new_bench() as bench:
                return (_two_scrapy_redis(setup, bench, web, pages),)

        pair = setup.medians(measure)[0]
    of_pair = f"two scrapy-redis processes {pair:.1f} s ({pair / spent['celeriac'].seconds:.2f}×)"
    yield Row(f"one site of {pages:,} pages, 30 KB and 50 links each", f"{_compared(spent)}; {of_pair}")


def one_page(setup: Setup) -> Iterator[Row]:
    with serving(Shape(1, 1)) as web:
        spent = _race(setup, ["celeriac", "Scrapy, tuned"], web.seeds, _Job())[0]
    ours, theirs = (each.seconds for each in spent.values())
    yield Row("one page, start to exit", f"{ours:.2f} s, which is {ours / theirs:.2f} times Scrapy's {theirs:.2f} s")
