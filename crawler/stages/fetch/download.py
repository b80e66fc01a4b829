"""One request's way through the middlewares to a fetcher, and what the domain's gate is told of it."""

import time
from collections.abc import Sequence
from functools import partial
from typing import Literal

from ....settings.errors import BadInput
from ...common.exceptions import calls_user_code
from ...features.points import FetcherCall
from ...fetching.failures import UnexpectedError
from ...fetching.protocol import FetchError, Terms
from ...fetching.retry_after import retry_after
from ...frontier.entries import Entry
from ...frontier.leases import Lease, Report
from ...middlewares.chain import Middleware, Send, through
from ...middlewares.proxies import ProxyDown
from ...request import Request, copy_of
from ...response import Response
from ...urls.domains import domain_of
from ...urls.resolve import host_of, resolve, split
from ..context import CrawlContext

_HOST_TROUBLE = frozenset({"timeout", "connection", "dns", "tls"})


class Download:
    """Makes a lease's one request. Afterwards `sent`, and `response` or `error`, say what happened on the wire."""

    def __init__(self, context: CrawlContext, lease: Lease, terms: Terms, with_session: bool = True) -> None:
        self._context = context
        self._lease = lease
        self._terms = terms
        self._with_session = with_session
        self._url = ""
        self.entry: Entry | None = None
        """The entry that the request is for, if any."""
        self.jars = context.jars
        """Those that a browser starts from."""
        self.sent: Request | None = None
        self.response: Response | None = None
        self.error: FetchError | None = None
        self.latency: float | None = None

    def run(self, request: Request, middlewares: Sequence[Middleware]) -> Response:
        """Sends a copy of the request, since what middlewares add, such as cookies and secrets, must not be stored."""
        context, self._url = self._context, request.url
        own = context.domains.get(domain_of(host_of(request.url))) if context.domains else None
        self._terms.insecure = own.insecure if own and own.insecure is not None else context.spec.insecure
        return through([*middlewares, self._choose_proxy], self._send, context.spider)(copy_of(request))

    def _choose_proxy(self, request: Request, send: Send, spider: object) -> Response:
        try:
            return self._context.proxies(request, send, spider)
        except ProxyDown as error:
            self.error = error
            raise

    def _check_rewrite(self, request: Request) -> None:
        url, lease = resolve(request.url, self._url), self._lease
        if url is None or split(url)[0] != split(self._url)[0]:
            raise BadInput(f"a middleware may change a URL's path and query only; yield a request for {request.url}")
        request.url = url
        robots = lease.robots_until and self._context.robots.rules(lease.origin, lease.robots_until)
        if robots and not robots.allows(url):
            raise FetchError("robots", "robots.txt disallows the URL that a middleware made of it")

    @calls_user_code
    def _send(self, request: Request) -> Response:
        context, lease, terms = self._context, self._lease, self._terms
        if request.url != self._url:
            self._check_rewrite(request)
        fetcher = context.fetcher(request.fetcher or context.spec.fetcher, self._with_session)
        if (early := lease.granted + lease.wait / 1000 - time.monotonic()) > 0:
            time.sleep(early)
        self.sent, started = request, time.monotonic()
        lease.sent_at = lambda: terms.sent_at
        send, call = partial(fetcher.fetch, request, terms), None
        if context.features.around_fetcher:
            jar = partial(self.jars.read, lease.domain, request.jar or "", lease.cookies)
            call = FetcherCall(request, terms, lease, self.entry, jar)
            for around_fetcher in reversed(context.features.around_fetcher):
                send = partial(around_fetcher, call, send)
        try:
            self.response = send()
        except UnexpectedError as wrapped:
            shown = request if self.entry else Request(request.url.partition("?")[0])  # a login's may have a password
            self.error = FetchError(*context.report_error(wrapped.error, shown), wrapped.status)
            raise self.error from None
        except FetchError as error:
            self.error = error
            raise
        finally:
            if (not self.error or self.error.reason != "private-address") and (not call or call.is_sent):
                self.latency = time.monotonic() - started
        return self.response

    @property
    def retry_after(self) -> float | None:
        """The seconds for which the server asks to be left alone."""
        return retry_after(self.response.status, self.response.headers) if self.response else None

    def _health(self) -> Literal["up", "down"] | None:
        if self.error:
            return "down" if self.error.reason in _HOST_TROUBLE else "up" if self.error.status else None
        if not self.response:
            return None
        if self.response.status == 429:
            return None if self.retry_after else "down"
        return "down" if self.response.status >= 500 else "up"

    def report(self) -> Report:
        if self.latency is None:
            return Report(unsent=True)
        sent_at, quiet = self._terms.sent_at, self.retry_after
        return Report(
            # A fetcher need not say when its request left. The delay then counts from its answer.
            sent_ago=0 if sent_at is None else int((time.monotonic() - sent_at) * 1000),
            quiet=round(quiet * 1000) if quiet else None,
            health=self._health(),
        )
