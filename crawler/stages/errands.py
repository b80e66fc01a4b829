"""Requests that the crawler makes for itself: robots.txt, and the probe of an open circuit."""

from contextlib import suppress
from typing import Any

from celeriac.crawler.fetching.protocol import FetchError, Terms
from celeriac.crawler.frontier.batches import Lease
from celeriac.crawler.middlewares.retries import PASSING_REASONS, backoff, is_passing
from celeriac.crawler.parsing.robots import MAX_ROBOTS_BYTES
from celeriac.crawler.request import Request
from celeriac.crawler.response import Response
from celeriac.crawler.stages.run import Run
from celeriac.crawler.stages.trip import REDIRECTS, Trip
from celeriac.crawler.urls.domains import domain_of
from celeriac.crawler.urls.resolve import host_port, location, split, without_login

MAX_ROBOTS_HOPS = 5
# These say more about the host than that its robots.txt could not be read.
_OWN_REASONS = frozenset({"dns", "tls", "proxy", "connection", "private-address"})


def plain_fetcher(run: Run) -> str:
    """For what is no page: a browser would wrap it in one."""
    return "http" if run.spec.fetcher == "browser" else run.spec.fetcher


def probe(run: Run, lease: Lease, path: str) -> dict[str, Any]:
    """Asks for a page that once worked, to learn whether its origin is up."""
    trip = Trip(run, lease, Terms(run.spec.timeout, run.spec.max_bytes, lambda status, headers: False))
    with suppress(FetchError):
        trip.make(Request(lease.origin + path, fetcher=plain_fetcher(run)), [run.headers])
    # If the guard refused it, it would be leased again at once, with no entry whose outcome could end that.
    return {"health": "down"} | trip.report()


def read_robots(run: Run, lease: Lease, job: dict[str, Any]) -> dict[str, Any]:
    """Takes one step of an origin's robots.txt `job`, by RFC 9309, and returns the report."""
    if lease.cached:
        body = run.robots.body(lease.origin)
        return {"robots": {} if body is None else _summary(run, lease, body)}
    url = job.get("url") or f"{lease.origin}/robots.txt"
    terms = Terms(run.spec.timeout, MAX_ROBOTS_BYTES, lambda status, headers: 200 <= status < 300, truncate=True)
    trip = Trip(run, lease, terms, with_session=_host(url) == _host(f"{lease.origin}/"))
    try:
        result = _answered(run, lease, job, trip.make(Request(url, fetcher=plain_fetcher(run)), [run.headers]))
    except FetchError as error:
        reason = error.reason if error.reason in _OWN_REASONS else "robots-unreachable"
        again = error.reason in PASSING_REASONS and _again(run, job)
        result = again or {"reason": reason, "message": f"{url}: {error}"}
    return trip.report() | {"robots": result}


def _host(url: str) -> str:
    return host_port(split(url)[0])[0]


def _answered(run: Run, lease: Lease, job: dict[str, Any], response: Response) -> dict[str, Any]:
    status = response.status
    target = status in REDIRECTS and location(response.headers.get("Location", ""), response.url)
    if target and job["hops"] < MAX_ROBOTS_HOPS:
        hop = {"url": without_login(target)[0], "domain": domain_of(_host(target)), "hops": job["hops"] + 1}
        return {"next": hop | {"tries": job["tries"], "wait": 0}}
    if is_passing(status) and (again := _again(run, job)):
        return again
    if status >= 500:
        return {"reason": "robots-unreachable", "message": f"{response.url} answered {status}"}
    return _summary(run, lease, response.body) | {"body": response.body}


def _again(run: Run, job: dict[str, Any]) -> dict[str, Any] | None:
    tries = job["tries"] + 1
    return (
        {"next": {"tries": tries, "hops": 0, "wait": round(backoff(tries) * 1000)}}
        if tries <= run.spec.retries
        else None
    )


def _summary(run: Run, lease: Lease, body: bytes) -> dict[str, Any]:
    robots = run.robots.parse(body, lease.origin)
    return {"delay": 0 if run.robots.is_too_slow(robots) else round((robots.delay or 0) * 1000), "empty": not body}
