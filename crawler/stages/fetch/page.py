"""A leased entry's request, and how it ended."""

from typing import Any

from urllib3 import HTTPHeaderDict

from ....settings.secrets import redact
from ... import signals
from ...common.clock import timestamp
from ...common.exceptions import is_page_error
from ...fetching.protocol import FetchError, Terms
from ...frontier.batches import Lease
from ...frontier.entries import Entry
from ...middlewares.cookies import Cookies
from ...middlewares.retries import RetryTransient, backoff
from ...parsing.robots import MAX_ROBOTS_BYTES, Robots
from ...parsing.sitemaps import MAX_SITEMAP_BYTES
from ...response import Response
from ...spider import Middleware, Retry, overrides
from ...spiders.hooks import accepts, is_no_page
from ...urls.resolve import host_port, location, resolve, split, without_login
from ..blame import blame
from ..changes import Conditional, reach_of
from ..context import CrawlContext
from ..records import Ending, Fetched
from .download import REDIRECTS, Trip, copy_of
from .robots import plain_fetcher

_SKIP_REASONS = ("private-address", "robots")
_LACKING_WAIT = 5


class Visit:
    def __init__(self, run: CrawlContext, lease: Lease, raw: bytes) -> None:
        self._run = run
        self._lease = lease
        self._entry = Entry.from_bytes(raw)
        self._page = Fetched(raw, lease.domain)
        self._verdict: tuple[HTTPHeaderDict, int, bool] | None = None
        self._mistake: BaseException | None = None
        self._cookies = Cookies(run.jars, lease.domain, lease.cookies)
        self._conditional: Conditional | None = None
        self._robots: Robots | None = None
        self.report: dict[str, Any] = {"unsent": True}

    def make(self) -> Fetched | None:
        """None if the entry must go back to the frontier as it is."""
        run, lease, entry = self._run, self._lease, self._entry
        callback = entry.request.callback
        if lease.verdict:
            return self._fail(lease.verdict["reason"], lease.verdict["message"])
        if callback and not hasattr(run.spider, callback):
            self._page.wait = _LACKING_WAIT
            return self._end("again", "no-callback", f"callback {callback!r}")
        if entry.kind == "robots" and (body := run.robots.body(lease.origin)) is not None:
            self._page.keep_body(body)
            return self._end("body")
        if lease.robots_until and entry.kind != "robots":
            if (robots := run.robots.rules(lease.origin, lease.robots_until)) is None:
                self.report["robots_lost"] = True
                return None
            if refusal := run.robots.refusal(robots, entry.request.url):
                return self._fail("robots", refusal)
            self._robots = robots
        self._request()
        lease.cookies = self._cookies.version  # for the rest of a streak
        return self._page

    def _end(self, ending: Ending, reason: str = "", error: str | None = None) -> Fetched:
        self._page.ending, self._page.reason, self._page.error = ending, reason, error
        return self._page

    def _fail(self, reason: str, error: str) -> Fetched:
        return self._end("skipped" if reason in _SKIP_REASONS else "failed", reason, error)

    def _accepts(self, status: int, headers: HTTPHeaderDict) -> bool:
        """Whether the body is wanted. The spider is asked once, unless a middleware brings another response."""
        if not self._verdict or self._verdict[0] is not headers or self._verdict[1] != status:
            try:
                self._verdict = headers, status, self._decide(status, headers)
            except Exception as error:  # a fetcher would take it for its own
                self._mistake, self._verdict = error, (headers, status, False)
        return self._verdict[2]

    def _decide(self, status: int, headers: HTTPHeaderDict) -> bool:
        entry, spider = self._entry, self._run.spider
        if status in REDIRECTS or entry.kind == "check" or (status == 304 and self._conditional):
            return False
        return accepts(spider, entry.request, status, headers) if entry.kind == "page" else 200 <= status < 300

    def _middlewares(self) -> list[Middleware]:
        run, entry = self._run, self._entry
        steps: list[Middleware] = [
            RetryTransient(lambda answer: self._accepts(answer.status, answer.headers)),
            run.headers,
        ]
        if run.spec.changed_only and entry.kind == "page" and entry.request.unique:
            known = run.memory.recall(run.seen.of_entry(entry))
            self._page.remembered = known.to_bytes() if known else None
            if known and known.digest and known.reach == reach_of(run, entry) and entry.request.method == "GET":
                steps.append(conditional := Conditional(known))
                self._conditional = conditional
        if entry.kind in ("page", "sitemap"):
            steps += run.spider.middlewares
        return [*steps, self._cookies]

    def _allows(self, url: str) -> bool:
        """Only the page's own origin has its robots.txt at hand."""
        if self._robots and (resolved := resolve(url)) and split(resolved)[0] == self._lease.origin:
            return self._robots.allows(resolved)
        return True

    def _trip(self) -> Trip:
        run, entry = self._run, self._entry
        limit = {"robots": MAX_ROBOTS_BYTES, "sitemap": MAX_SITEMAP_BYTES}.get(entry.kind, run.spec.max_bytes)
        terms = Terms(run.spec.timeout, limit, self._accepts, truncate=entry.kind == "robots", may_request=self._allows)
        # A session's login follows no redirect to another host, and goes to no link that is only checked.
        first = entry.redirected_from
        strayed = first is not None and host_port(split(first)[0])[0] != host_port(self._lease.origin)[0]
        outside = entry.kind == "check" and not run.scope.has_site(self._lease.origin)
        return Trip(run, self._lease, terms, with_session=not strayed and not outside)

    def _request(self) -> None:
        run, entry, request = self._run, self._entry, self._entry.request
        if entry.kind != "page":
            request = copy_of(request)
            request.fetcher = plain_fetcher(run)
        trip, answered = self._trip(), None
        try:
            try:
                response = trip.make(request, self._middlewares())
            finally:
                self._note(trip)
            self._answered(response)
            answered = entry.to_bytes()
        except Retry as retry:
            self._retry(trip, retry)
        except FetchError as error:
            self._fail(error.reason, str(error))
        except BaseException as error:
            if not is_page_error(error):
                raise
            self._mistake = error
        # Otherwise as it was leased, in case a middleware has left something in its meta that cannot be stored.
        self._page.entry = answered or self._tried(Entry.from_bytes(self._page.entry)).to_bytes()
        if self._mistake:
            self._fail("spider-error", blame(run, self._mistake, entry.request, trip.response))
        self.report = trip.report()
        if self._page.status == 200 and not self._lease.has_good and request.method == "GET":
            self.report["good_path"] = split(request.url)[1]

    def _tried(self, entry: Entry) -> Entry:
        entry.attempts += 1
        entry.probes += self._lease.probe
        return entry

    def _note(self, trip: Trip) -> None:
        page, spider = self._page, self._run.spider
        self._tried(self._entry)
        page.latency, page.fetched_at = trip.latency, timestamp()
        if trip.error:
            page.status = trip.error.status
            signals.request_error.emit(spider, request=trip.sent, error=trip.error, reason=trip.error.reason)
        elif trip.response and trip.sent:
            page.status, page.headers = trip.response.status, list(trip.response.headers.items())
            if self._run.archives:
                page.sent_headers = [(name, _archived(name, value)) for name, value in trip.sent.headers.items()]
            signals.response_received.emit(spider, request=trip.sent, response=trip.response)

    def _retry(self, trip: Trip, retry: Retry) -> None:
        tries, status = self._entry.attempts - self._entry.probes, self._page.status
        if tries <= self._run.spec.retries:
            self._page.wait = retry.after if retry.after is not None else trip.quiet or backoff(tries)
            self._end("again")
        elif trip.error:
            self._fail(trip.error.reason, str(trip.error))
        elif status and status >= 400:
            self._fail("http-status", f"the server answered {status}")
        else:
            self._mistake = retry

    def _answered(self, response: Response) -> None:
        page, entry, status = self._page, self._entry, response.status
        page.status, page.headers = status, list(response.headers.items())
        entry.request.meta = response.request.meta
        if self._accepts(status, response.headers):
            page.url = response.url if response.url != entry.request.url else None
            page.keep_body(response.body)
            if entry.kind == "page" and is_no_page(self._run.spider, response):
                self._end("skipped", "content-type", "it has no content type, and does not start as HTML does")
            else:
                self._end("body")
        elif status in REDIRECTS:
            self._redirected(response)
        elif (status == 304 and self._conditional) or (entry.kind == "check" and status < 400):
            self._end("done")
        elif status >= 300:
            self._fail("http-status", f"the server answered {status}")
        elif overrides(self._run.spider, "check_headers"):
            self._end("skipped", "rejected", "check_headers refused it")
        else:
            self._end("skipped", "content-type", f"{status} {response.content_type or 'with no content type'}")

    def _redirected(self, response: Response) -> None:
        written = next(iter(response.headers.getlist("Location")), None)
        if written is None:
            self._fail("bad-response", f"a {response.status} redirect with no Location")
        elif (target := location(written, response.url)) is None:
            self._fail("bad-response", f"a redirect to {written!r:.200}, which is no http or https URL")
        else:
            self._page.url = without_login(target)[0]
            self._end("redirect")


def _archived(name: str, value: str) -> str:
    return "***" if name.lower() in ("authorization", "proxy-authorization") else redact(value)
