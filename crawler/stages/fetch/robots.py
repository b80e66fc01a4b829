"""Requests an origin's robots.txt, as RFC 9309 says. Each redirect and each retry is leased anew."""

from msgspec.structs import replace

from ...fetching.protocol import FetchError, Terms
from ...frontier.leases import Lease, Report, RobotsRequest, RobotsResult, Verdict
from ...middlewares.redirects import redirect_target
from ...middlewares.retries import TRANSIENT_REASONS, backoff, is_transient
from ...parsing.robots import MAX_ROBOTS_BYTES
from ...request import Request
from ...response import Response
from ...urls.domains import domain_of
from ...urls.resolve import host_of, without_login
from ..context import CrawlContext
from .download import Download

MAX_ROBOTS_HOPS = 5
# These say more about the host than that its robots.txt could not be read.
_OWN_REASONS = frozenset({"dns", "tls", "proxy", "connection", "private-address"})


def fetch_robots(context: CrawlContext, lease: Lease, step: RobotsRequest) -> Report:
    if step.domain and (wait := context.wait_at_other_gate(step.domain, lease.delay)):
        return Report(unsent=True, robots=RobotsResult(next=replace(step, wait=wait)))
    url = step.url or f"{lease.origin}/robots.txt"
    terms = Terms(context.spec.timeout, MAX_ROBOTS_BYTES, lambda status, headers: 200 <= status < 300, truncate=True)
    download = Download(context, lease, terms, with_session=host_of(url) == host_of(f"{lease.origin}/"))
    try:
        response = download.run(Request(url, fetcher=context.plain_fetcher), [context.headers])
    except FetchError as error:
        reason = error.reason if error.reason in _OWN_REASONS else "robots-unreachable"
        failure = Verdict(reason, f"{url}: {error}", step.tries + (reason != "private-address"))
        result = _retry(context, step, failure) if error.reason in TRANSIENT_REASONS else RobotsResult(failure=failure)
    else:
        result = _read(context, lease, step, response)
    report = download.report()
    report.robots = result
    for after_robots in context.features.after_robots:
        after_robots(lease, download.error, report)
    return report


def _read(context: CrawlContext, lease: Lease, step: RobotsRequest, response: Response) -> RobotsResult:
    status = response.status
    if (target := redirect_target(response)) and step.hops < MAX_ROBOTS_HOPS:
        url = without_login(target)[0]
        return RobotsResult(next=RobotsRequest(step.tries, step.hops + 1, 0, url, domain_of(host_of(url))))
    # A busy server has not said that there are no rules.
    if is_transient(status):
        return _retry(context, step, Verdict("robots-unreachable", f"{response.url} answered {status}", step.tries + 1))
    # Some fetchers give an error page's body even if it was not asked for.
    body = response.body if 200 <= status < 300 else b""
    robots = context.robots.parse(body, lease.origin)
    return RobotsResult(body, 0 if context.robots.is_too_slow(robots) else round((robots.delay or 0) * 1000))


def _retry(context: CrawlContext, step: RobotsRequest, failure: Verdict) -> RobotsResult:
    tries = step.tries + 1
    if tries > context.spec.retries:
        return RobotsResult(failure=failure)
    return RobotsResult(next=RobotsRequest(tries, 0, round(backoff(tries) * 1000)))
