"""Further requests that a feature makes within a lease, such as a login's. None of them is ever stored.

They pass the gate, the guard, the proxies and the spider's middlewares, but not robots.txt, the scope or any feature.
"""

import time

from ....settings.errors import BadInput
from ...common.hook_timer import timed
from ...fetching.protocol import Terms
from ...frontier.jars import Jars, LocalJars
from ...frontier.leases import Lease, Report
from ...frontier.options import milliseconds
from ...middlewares.cookies import Cookies
from ...middlewares.redirects import REDIRECTS
from ...request import Request
from ...response import Response
from ...spider import check_callback
from ...spiders.outputs import Outputs
from ...urls.domains import domain_of
from ...urls.resolve import host_of, split
from ..context import CrawlContext
from .download import Download

_LONG_WAIT_MS = 2000
_NO_TIME_LIMIT = 10**9


class SideChannel:
    """Features know it as `SideRequests`, which documents its methods."""

    def __init__(self, context: CrawlContext, lease: Lease, report: Report) -> None:
        self._context = context
        self._lease = lease
        self.jars = context.jars
        self._tell_gate(lease.domain, lease.start, report)  # which stays shut until it hears of the lease's own request

    def send(self, request: Request, jars: Jars | LocalJars) -> Response:
        context, domain = self._context, domain_of(host_of(request.url))
        terms = Terms(context.spec.timeout, context.spec.max_bytes, lambda status, headers: status not in REDIRECTS)
        download = Download(context, Lease(0, domain, split(request.url)[0]), terms)
        download.jars = jars
        start = self._wait_for_gate(domain)
        try:
            return download.run(request, [context.headers, *context.spider.middlewares, Cookies(jars, domain, 0)])
        finally:
            self._tell_gate(domain, start, download.report())

    def _tell_gate(self, domain: str, start: int, report: Report) -> None:
        self._context.pass_gate_again(domain, last=start, sent_ago=report.sent_ago, quiet=report.quiet)

    def _wait_for_gate(self, domain: str) -> int:
        context, lease = self._context, self._lease
        own = context.domains.get(domain)
        usual = milliseconds(own.delay if own and own.delay is not None else context.spec.delay)
        while True:
            start, wait = context.pass_gate_again(domain, delay=lease.delay if domain == lease.domain else usual)
            if wait > _LONG_WAIT_MS:
                # As in a slow hook, the batch gives its slot up to other crawls, and a stop need not wait for it.
                timed(time.sleep, wait / 1000, factor=_NO_TIME_LIMIT)
            else:
                time.sleep(wait / 1000)
            if start:
                return start

    def call_spider(self, callback: str, response: Response) -> list[Request]:
        check_callback(spider := self._context.spider, callback)
        outputs = Outputs(spider)
        timed(lambda: outputs.call(getattr(spider, callback), response, **response.cb_kwargs))
        if outputs.items:
            raise BadInput(f"the callback {callback!r} is part of the login, so it yields requests and no items")
        return outputs.requests
