"""Requests that the crawler makes for itself: robots.txt, and the probe of an open circuit."""

from contextlib import suppress
from typing import Any

from ...fetching.protocol import FetchError, Terms
from ...frontier.batches import Lease
from ...middlewares.retries import TRANSIENT_REASONS, backoff, is_transient
from ...parsing.robots import MAX_ROBOTS_BYTES
from ...request import Request
from ...response import Response
from ...urls.domains import domain_of
from ...urls.resolve import host_port, location, split, without_login
from ..context import CrawlContext
from .download import REDIRECTS, Trip

MAX_ROBOTS_HOPS = 5
# These say more about the host than that its robots.txt could not be read.
_OWN_REASONS = frozenset({"dns", "tls", "proxy", "connection", "private-address"})


def plain_fetcher(run: CrawlContext) -> str:
    """For what is no page: a browser would wrap it in one."""
    return "http" if run.spec.fetcher == "browser" else run.spec.fetcher


def probe(run: CrawlContext, lease: Lease, path: str) -> dict[str, Any]:
    """Asks for a page that once worked, to learn whether its origin is up."""
    trip = Trip(run, lease, Terms(run.spec.timeout, run.spec.max_bytes, lambda status, headers: False))
    with suppress(FetchError):
        trip.make(Request(lease.origin + path, fetcher=plain_fetcher(run)), [run.headers])
    # If the guard refused it, it would be leased again at once, with no entry whose outcome could end that.
    return {"health": "down"} | trip.report()


def read_robots(run: CrawlContext, lease: Lease, job: dict[str, Any]) -> dict[str, Any]:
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
        again = error.reason in TRANSIENT_REASONS and _again(run, job)
        result = again or {"reason": reason, "message": f"{url}: {error}"}
    return trip.report() | {"robots": result}


def _host(url: str) -> str:
    return host_port(split(url)[0])[0]


def _answered(run: CrawlContext, lease: Lease, job: dict[str, Any], response: Response) -> dict[str, Any]:
    status = response.status
    target = status in REDIRECTS and location(response.headers.get("Location", ""), response.url)
    if target and job["hops"] < MAX_ROBOTS_HOPS:
        hop = {"url": without_login(target)[0], "domain": domain_of(_host(target)), "hops": job["hops"] + 1}
        return {"next": hop | {"tries": job["tries"], "wait": 0}}
    if is_transient(status) and (again := _again(run, job)):
        return again
    if status >= 500:
        return {"reason": "robots-unreachable", "message": f"{response.url} answered {status}"}
    return _summary(run, lease, response.body) | {"body": response.body}


def _again(run: CrawlContext, job: dict[str, Any]) -> dict[str, Any] | None:
    tries = job["tries"] + 1
    return (
        {"next": {"tries": tries, "hops": 0, "wait": round(backoff(tries) * 1000)}}
        if tries <= run.spec.retries
        else None
    )


def _summary(run: CrawlContext, lease: Lease, body: bytes) -> dict[str, Any]:
    robots = run.robots.parse(body, lease.origin)
    return {"delay": 0 if run.robots.is_too_slow(robots) else round((robots.delay or 0) * 1000), "empty": not body}
