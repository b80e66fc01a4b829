"""One request's way through the middlewares to a fetcher, and what the gate is told of it."""

import copy
import time
from collections.abc import Sequence
from typing import Any

from ....settings.errors import BadInput
from ...fetching.protocol import FetchError, Terms
from ...frontier.batches import Lease
from ...middlewares.chain import through
from ...middlewares.retries import retry_after
from ...request import Request
from ...response import Response
from ...spider import Middleware
from ...urls.resolve import resolve, split
from ..context import CrawlContext

REDIRECTS = frozenset({301, 302, 303, 307, 308})
_HOST_TROUBLE = frozenset({"timeout", "connection", "dns", "tls"})


def copy_of(request: Request) -> Request:
    twin = copy.copy(request)
    twin.headers = request.headers.copy()
    return twin


class Trip:
    """Uses a lease's one start. Afterwards `sent`, and `response` or `error`, say what happened on the wire."""

    def __init__(self, run: CrawlContext, lease: Lease, terms: Terms, with_session: bool = True) -> None:
        self._run = run
        self._lease = lease
        self._terms = terms
        self._with_session = with_session
        self._url = ""
        self.sent: Request | None = None
        self.response: Response | None = None
        self.error: FetchError | None = None
        self.latency: float | None = None

    def make(self, request: Request, middlewares: Sequence[Middleware]) -> Response:
        self._url = request.url
        # What middlewares add, such as cookies and secrets, must not get into the entry.
        return through([*middlewares, self._run.proxies], self._send, self._run.spider)(copy_of(request))

    def _check_rewrite(self, request: Request) -> None:
        url = resolve(request.url, self._url)
        if url is None or split(url)[0] != split(self._url)[0]:
            raise BadInput(f"a middleware may change a URL's path and query only; yield a request for {request.url}")
        request.url = url
        robots = self._lease.robots_until and self._run.robots.rules(self._lease.origin, self._lease.robots_until)
        if robots and not robots.allows(url):
            raise FetchError("robots", "robots.txt disallows the URL that a middleware made of it")

    def _send(self, request: Request) -> Response:
        run, lease = self._run, self._lease
        if request.url != self._url:
            self._check_rewrite(request)
        fetcher = run.fetcher(request.fetcher or run.spec.fetcher, self._with_session)
        if (early := lease.granted + lease.wait / 1000 - time.monotonic()) > 0:
            time.sleep(early)
        self.sent, started, terms = request, time.monotonic(), self._terms
        lease.sent_at = lambda: terms.sent_at
        try:
            self.response = fetcher.fetch(request, terms)
        except FetchError as error:
            self.error = error
            raise
        finally:
            if not self.error or self.error.reason != "private-address":
                self.latency = time.monotonic() - started
        return self.response

    @property
    def quiet(self) -> float | None:
        return retry_after(self.response.status, self.response.headers) if self.response else None

    def _health(self) -> str | None:
        if self.error:
            return "down" if self.error.reason in _HOST_TROUBLE else "up" if self.error.status else None
        if not self.response:
            return None
        if self.response.status == 429:
            return None if self.quiet else "down"
        return "down" if self.response.status >= 500 else "up"

    def report(self) -> dict[str, Any]:
        if self.latency is None:
            return {"unsent": True}
        sent_at, quiet = self._terms.sent_at, self.quiet
        return {
            # A fetcher need not say when its request left. The delay then counts from its answer.
            "sent_ago": 0 if sent_at is None else int((time.monotonic() - sent_at) * 1000),
            "quiet": round(quiet * 1000) if quiet else None,
            "health": self._health(),
        }
