"""Sites that push back: with a rate limit, by slowing down, or with a block. One fleet crawls several at once."""

import math
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any, NamedTuple

import celeriac
from benchmarks.bench import Bench, Row, Setup, free_port, is_listening, new_bench, until
from benchmarks.fleets import start_workers
from tests.support import limiters
from tests.support.sites import Answer, Site, Visit, addresses, pages

_PAGES = pages(200)
_CHALLENGE = Answer("<title>Just a moment...</title><p>Checking your browser before you go on.</p>")
_BLOCK_SECONDS = 40
_AT_ONCE = 6
"""With more sites, two cores would set the pace instead of the limits."""

_Log = list[tuple[float, bool]]
"""When each request came, and whether it was refused."""


class _Case(NamedTuple):
    work: str
    url: str
    log: Callable[[], _Log]
    allowed: float = 0
    """Requests a second, if the site has a limit."""
    options: dict[str, Any] = {}
    pages: int = len(_PAGES)


def _site(stack: ExitStack, answer: Callable[[Site, Visit], Answer | None]) -> tuple[str, Callable[[], _Log]]:
    """Serves the pages, but for the requests to which `answer` has another answer."""
    web, lock, log = stack.enter_context(closing(Site())), threading.Lock(), []

    def respond(visit: Visit) -> Answer:
        with lock:
            given = answer(web, visit) or _PAGES[visit.path]
            log.append((visit.at, given.body != _PAGES[visit.path].body))
        return given

    web.otherwise = respond
    return web.url, lambda: log


def _limited(stack: ExitStack, limiter: Callable[..., Any], rate: int, status: int, says_when: bool) -> _Case:
    wait_at = limiter(rate, 1)

    def answer(web: Site, visit: Visit) -> Answer | None:
        if (wait := wait_at(time.monotonic())) is None:
            return None
        return Answer(status=status, headers={"Retry-After": math.ceil(wait)} if says_when else {})

    kind = limiter.__name__.replace("_", " ")
    return _Case(f"{kind}, {rate} a second, {status}{' with `Retry-After`' * says_when}", *_site(stack, answer), rate)


def _behind_nginx(bench: Bench, rate: int, manner: str) -> _Case:
    host, port = next(addresses), free_port()
    for path, page in _PAGES.items():
        (file := bench.folder / host / (path[1:] or "index.html")).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(page.body)
    (config := bench.folder / f"{host}.conf").write_text(
        f"daemon off; master_process off; pid {config}.pid; events {{}} http {{ default_type text/html; "
        f"log_format times '$msec $status'; access_log {config}.log times; "
        f"limit_req_zone $server_addr zone=all:1m rate={rate}r/s; "
        f"server {{ listen {host}:{port}; root {bench.folder / host}; limit_req zone=all {manner}; }} }}"
    )
    bench.start(shutil.which("nginx") or "/usr/sbin/nginx", "-e", "/dev/null", "-c", config)
    until(lambda: is_listening(host, port))

    def log() -> _Log:
        lines = config.with_name(f"{config.name}.log").read_text().splitlines()
        return [(float(at), status == "503") for at, status in map(str.split, lines)]

    return _Case(f"nginx's `{f'limit_req {manner}'.strip()}`, {rate} a second", f"http://{host}:{port}/", log, rate)


def _blocking(stack: ExitStack, what: str, refusal: Answer) -> _Case:
    def answer(web: Site, visit: Visit) -> Answer | None:
        return refusal if len(web.visits) > 60 and visit.at < web.visits[60].at + _BLOCK_SECONDS else None

    return _Case(f"turns to {what} for {_BLOCK_SECONDS} s, after 60 pages", *_site(stack, answer))


def _crowded(web: Site, visit: Visit) -> Answer:
    return replace(_PAGES[visit.path], after=0.05 * web.busy**2)


def _half_closed(web: Site, visit: Visit) -> Answer | None:
    return Answer(status=403) if len(visit.path) == len("/n/100") else None


def _cases(bench: Bench, stack: ExitStack) -> Iterator[_Case]:
    for limiter in (limiters.sliding_window, limiters.fixed_window, limiters.token_bucket):
        for rate, status, says_when in ((5, 429, False), (5, 503, False), (10, 429, True)):
            yield _limited(stack, limiter, rate, status, says_when)
    for rate, manner in ((5, ""), (10, ""), (5, "burst=10 nodelay"), (5, "burst=2")):
        yield _behind_nginx(bench, rate, manner)
    for adapt in (True, False):
        work = f"takes 50 ms times the square of its requests in flight, 8 at most{', `--no-adapt`' * (not adapt)}"
        yield _Case(work, *_site(stack, _crowded), options={"domain_concurrency": 8, "adapt": adapt})
    yield _blocking(stack, "403", Answer(status=403))
    yield _blocking(stack, "a challenge", _CHALLENGE)
    yield _Case("half of its pages are closed with 403", *_site(stack, _half_closed), pages=100)


def pushback(setup: Setup) -> Iterator[Row]:
    with new_bench() as bench, ExitStack() as stack:
        url, cases = bench.redis()[0], list(_cases(bench, stack))
        start_workers(bench, url, 2, "--concurrency", 16)
        client = stack.enter_context(celeriac.connect(url))
        for first in range(0, len(cases), _AT_ONCE):
            yield from _crawl(client, cases[first : first + _AT_ONCE])


def _crawl(client: celeriac.Client, cases: list[_Case]) -> Iterator[Row]:
    crawls = [client.crawl(case.url, delay=0, allow_network=["127.0.0.0/8"], **case.options) for case in cases]
    for case, crawl in zip(cases, crawls, strict=True):
        status, log = crawl.wait(timeout=600), case.log()
        seconds, refused = log[-1][0] - log[0][0], sum(is_refused for _, is_refused in log)
        used = f", {status.pages / seconds / case.allowed:.0%} of the allowed rate" if case.allowed else ""
        kinds = ", ".join(f"`{warning.kind}`" for warning in status.warnings) or "nothing"
        yield Row(
            case.work,
            f"{status.pages} of {case.pages} pages in {seconds:.0f} s{used}; "
            f"{refused} of {len(log)} requests refused ({refused / len(log):.0%}); warns of {kinds}",
        )
