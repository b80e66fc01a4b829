"""Waits out an outage of the crawl's proxies. It costs no URL and no retry, and stops the crawl if it does not end."""

from ...settings.spec import Spec
from ..fetching.protocol import FetchError
from ..frontier.leases import Hold, Lease, Report, RobotsResult
from ..middlewares.proxies import ProxyDown
from .base import Feature
from .points import Fetch

_CAUSE = "proxy"


class ProxyOutages(Feature):
    @staticmethod
    def is_on(spec: Spec) -> bool:
        return bool(spec.proxy) or any(own.proxy for own in spec.domains.values())

    def after_response(self, fetch: Fetch) -> None:
        _judge(fetch.lease, fetch.error, fetch.report)
        # A middleware may have caught the error, and made something else of it.
        if isinstance(fetch.error, ProxyDown) and (fetch.result.ending == "again" or fetch.result.reason == _CAUSE):
            fetch.try_again()

    def after_robots(self, lease: Lease, error: FetchError | None, report: Report) -> None:
        _judge(lease, error, report)
        if isinstance(error, ProxyDown):
            report.robots = RobotsResult(next=lease.robots)


def _judge(lease: Lease, error: FetchError | None, report: Report) -> None:
    """Holds the origin if none of its proxies works, and releases it once one does."""
    if isinstance(error, ProxyDown):
        report.health = "unclear"
        if error.is_last:
            report.hold = Hold(_CAUSE, f"{error}; resume the crawl once the proxy works", stops_crawl=True)
    if lease.held == _CAUSE and not report.hold and not report.unsent:
        report.releases = True
