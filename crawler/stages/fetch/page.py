"""The way of one entry through the fetch stage: from its lease, over its request, to how that ended."""

import logging
from functools import partial

from urllib3 import HTTPHeaderDict

from ... import signals
from ...common.clock import timestamp
from ...common.exceptions import is_page_error
from ...common.log import log
from ...features.points import Fetch
from ...fetching.protocol import FetchError, Terms
from ...frontier.entries import Entry
from ...frontier.leases import Lease, Report
from ...frontier.payloads import Fetched
from ...middlewares.chain import Middleware
from ...middlewares.cookies import Cookies
from ...middlewares.redirects import REDIRECTS, redirect_target
from ...middlewares.retries import Retry, RetryTransient, backoff
from ...parsing.robots import Robots
from ...request import copy_of
from ...response import Response
from ...spider import overrides
from ...spiders.hooks import accepts_headers, is_no_page
from ...urls.resolve import host_of, resolve, split, without_login
from ..context import CrawlContext
from .download import Download
from .side_requests import SideChannel

_SKIP_REASONS = ("private-address", "robots")
_NO_CALLBACK_WAIT = 5


def fetch_page(context: CrawlContext, lease: Lease, raw: bytes) -> tuple[Fetched | None, Report]:
    """Returns how the entry ended, or None if it goes back to the frontier untouched; and the report for the gate."""
    entry = Entry.from_bytes(raw)
    fetch = Fetch(entry, lease, Fetched(raw, lease.domain), context.spec.max_bytes, uses_spider=entry.is_page)
    fetch.side = partial(SideChannel, context, lease)
    result, callback = fetch.result, entry.request.callback
    if lease.verdict:
        entry.attempts += lease.verdict.attempts
        result.entry = entry.to_bytes()
        _fail(result, lease.verdict.reason, lease.verdict.message)
    elif callback and not hasattr(context.spider, callback):
        log("worker-lacks", logging.WARNING, crawl=context.name, what=f"callback {callback!r}")
        result.ending, result.wait = "again", _NO_CALLBACK_WAIT
    elif not entry.is_page and entry.kind not in context.features.kinds:
        result.end("done")  # the feature that queued it has since been turned off
    else:
        try:
            _request(context, fetch)
        except BaseException as error:
            if not is_page_error(error):
                raise
            _fail(result, *context.report_error(error, entry.request, fetch.response))
    return None if fetch.report.robots_lost else result, fetch.report


def _request(context: CrawlContext, fetch: Fetch) -> None:
    lease, robots = fetch.lease, None
    for before_request in context.features.before_request:
        before_request(fetch)
    if fetch.result.ending:
        return
    if lease.robots_until and fetch.obeys_robots:
        if (robots := context.robots.rules(lease.origin, lease.robots_until)) is None:
            fetch.report.robots_lost = True
            return
        if refusal := context.robots.refusal(robots, fetch.entry.request.url):
            _fail(fetch.result, "robots", refusal)
            return
    _Attempt(context, fetch, robots).run()
    for after_response in context.features.after_response:
        after_response(fetch)


def _fail(result: Fetched, reason: str, error: str) -> None:
    result.end("skipped" if reason in _SKIP_REASONS else "failed", reason, error)


class _Attempt:
    """Sends an entry's request, and writes into the `Fetch` what came of it."""

    def __init__(self, context: CrawlContext, fetch: Fetch, robots: Robots | None) -> None:
        self._context = context
        self._fetch = fetch
        self._robots = robots
        self._asked: tuple[HTTPHeaderDict, int, bool] | None = None
        self._hook_error: Exception | None = None
        self._cookies = Cookies(context.jars, fetch.lease.domain, fetch.lease.cookies, fetch.keeps_cookies)
        terms = Terms(context.spec.timeout, fetch.max_bytes, self._reads_body, fetch.truncate, self._robots_allow)
        terms.stream = fetch.stream
        self._download = Download(context, fetch.lease, terms, self._may_use_session())
        self._download.entry = fetch.entry

    def run(self) -> None:
        fetch, entry, result = self._fetch, self._fetch.entry, self._fetch.result
        entry.attempts += 1
        entry.probes += fetch.lease.probe
        # As it is now, in case a middleware leaves something in its meta that cannot be stored.
        result.entry = entry.to_bytes()
        try:
            self._read(self._send())
        except Retry as retry:
            self._retry(retry)
        except FetchError as error:
            _fail(result, error.reason, str(error))
        finally:
            if fetch.response and not result.headers:
                result.headers = list(fetch.response.headers.iteritems())
        if self._hook_error:
            raise self._hook_error

    def _send(self) -> Response:
        context, fetch, request = self._context, self._fetch, self._fetch.entry.request
        if fetch.headers or not fetch.entry.is_page:
            request = copy_of(request)
            request.fetcher = request.fetcher or (None if fetch.entry.is_page else context.plain_fetcher)
            for name, value in fetch.headers.items():
                request.headers.setdefault(name, value)
        retry_transient = RetryTransient(lambda answer: self._wants_body(answer.status, answer.headers))
        spiders = context.spider.middlewares if fetch.uses_spider else ()
        middlewares: list[Middleware] = [retry_transient, context.headers, *spiders, self._cookies]
        try:
            return self._download.run(request, middlewares)
        finally:
            self._record_download()

    def _record_download(self) -> None:
        fetch, result, download, spider = self._fetch, self._fetch.result, self._download, self._context.spider
        fetch.sent, fetch.response, fetch.report = download.sent, download.response, download.report()
        fetch.error = download.error
        fetch.lease.cookies = self._cookies.version  # for the rest of a streak
        result.latency, result.fetched_at = download.latency, timestamp()
        if download.error:
            result.status = download.error.status
            signals.request_error.emit(
                spider, request=download.sent, error=download.error, reason=download.error.reason
            )
        elif download.response:
            result.status = download.response.status
            signals.response_received.emit(spider, request=download.sent, response=download.response)

    def _read(self, response: Response) -> None:
        """Decides how the entry ends, by the response that came out of the middlewares."""
        fetch, entry, result, status = self._fetch, self._fetch.entry, self._fetch.result, response.status
        result.status, result.headers = status, list(response.headers.iteritems())
        if response.request.meta or entry.request.meta:
            entry.request.meta = response.request.meta
            result.entry = entry.to_bytes()
        if status == 200 and not fetch.lease.has_good and entry.request.method == "GET":
            fetch.report.good_path = split(entry.request.url)[1]
        if self._wants_body(status, response.headers):
            result.url = response.url if response.url != entry.request.url else None
            result.keep_body(response.body)
            if entry.is_page and is_no_page(self._context.spider, response):
                result.end("skipped", "content-type", "it has no content type, and does not start as HTML does")
            else:
                result.end("body")
        elif status in REDIRECTS:
            self._read_redirect(response)
        elif fetch.is_done and fetch.is_done(status):
            result.end("done")
        elif status >= 300:
            _fail(result, "http-status", f"the server answered {status}")
        elif overrides(self._context.spider, "check_headers"):
            result.end("skipped", "rejected", "check_headers refused it")
        else:
            result.end("skipped", "content-type", f"{status} {response.content_type or 'with no content type'}")

    def _read_redirect(self, response: Response) -> None:
        result = self._fetch.result
        if target := redirect_target(response):
            result.ending, result.url = "redirect", without_login(target)[0]
        elif written := response.headers.getlist("Location"):
            _fail(result, "bad-response", f"a redirect to {written[0]!r:.200}, which is no http or https URL")
        else:
            _fail(result, "bad-response", f"a {response.status} redirect with no Location")

    def _retry(self, retry: Retry) -> None:
        result, download, tries = self._fetch.result, self._download, self._fetch.entry.tries
        if tries <= self._context.spec.retries:
            result.ending = "again"
            result.wait = retry.after if retry.after is not None else download.retry_after or backoff(tries)
        elif download.error:
            _fail(result, download.error.reason, str(download.error))
        elif result.status and result.status >= 400:
            _fail(result, "http-status", f"the server answered {result.status}")
        else:
            self._hook_error = self._hook_error or retry

    def _reads_body(self, status: int, headers: HTTPHeaderDict) -> bool:
        if self._fetch.reads_if and self._fetch.reads_if(status, headers):
            return True
        return self._wants_body(status, headers) or status in self._fetch.reads_anyway

    def _wants_body(self, status: int, headers: HTTPHeaderDict) -> bool:
        """Tells whether to keep the body. The spider is asked once, unless a middleware brings another response."""
        fetch, entry = self._fetch, self._fetch.entry
        if status in REDIRECTS or (fetch.is_done and fetch.is_done(status)):
            return False
        if not entry.is_page:
            return 200 <= status < 300
        if not self._asked or self._asked[0] is not headers or self._asked[1] != status:
            try:
                self._asked = headers, status, accepts_headers(self._context.spider, entry.request, status, headers)
            except Exception as error:  # the fetcher, which is calling, would take it for its own
                self._hook_error, self._asked = error, (headers, status, False)
        return self._asked[2]

    def _robots_allow(self, url: str) -> bool:
        """Judges a request that a browser makes for the page. Only the page's own origin has its rules at hand."""
        if self._robots and (resolved := resolve(url)) and split(resolved)[0] == self._fetch.lease.origin:
            return self._robots.allows(resolved)
        return True

    def _may_use_session(self) -> bool:
        """A session's login follows no redirect to another host, and goes to no other site that a feature asks for."""
        entry = self._fetch.entry
        if entry.redirected_from and host_of(entry.redirected_from) != host_of(entry.request.url):
            return False
        return entry.is_page or self._context.scope.has_site(self._fetch.lease.origin)
