"""The parse stage: the spider goes over a batch's pages. A page that raises fails alone."""

from collections import Counter
from typing import Any

import msgpack
import orjson

from ...common.exceptions import is_page_error
from ...frontier.batches import Batch
from ...frontier.entries import Entry
from ...frontier.failures import Failure
from ...middlewares.retries import backoff
from ...parsing.html import TooManyLinks, assets
from ...parsing.sitemaps import SitemapTooLarge
from ...reports.status import latency_bucket
from ...request import Request
from ...response import Response
from ...sinks.protocol import Exchange
from ...spider import Retry, overrides
from ...spiders.hooks import response_of, run_hooks
from ...spiders.outputs import Outputs, TooManyOutputs
from ...urls.resolve import resolve, split
from ...worker.contexts import MissingCode
from .. import outcomes, sitemaps
from ..blame import blame
from ..changes import compare, marked, respelled
from ..context import CrawlContext, page_in_hand
from ..links import Intake
from ..outcomes import Outcome
from ..records import Fetched, Parsed, Result, unpack_fetched
from . import redirects


def parse_batch(run: CrawlContext, batch: Batch) -> None:
    intake, parsed, exchanges = Intake(run), Parsed(), []
    for page, is_lost in batch.in_turn(unpack_fetched(batch.load())):
        if is_lost:
            page.ending, page.reason, page.error, page.packed_body = "failed", "worker-lost", outcomes.WORKER_LOST, None
        one = _Page(run, intake, page, parsed.stats)
        parsed.results.append(one.result(ask_spider=not is_lost))
        if page.latency is not None and one.entry.kind != "robots":
            _count(parsed, page, page.latency)
        if exchange := one.exchange():
            exchanges.append(exchange)
    parsed.parts, parsed.links = intake.found.finish(), intake.links
    parsed.stats["urls_filtered"] += intake.filtered
    parsed.exchanges = msgpack.packb(exchanges) if exchanges else b""
    batch.advance(parsed.pack())


def _count(parsed: Parsed, page: Fetched, latency: float) -> None:
    stats, domain = parsed.stats, parsed.domains.setdefault(page.domain, Counter())
    is_error = page.status is None or page.status >= 400
    stats["requests_sent"] += 1
    stats["requests_failed" if page.status is None else "responses_error" if is_error else "responses_ok"] += 1
    stats["bytes_downloaded"] += page.size
    stats[latency_bucket(latency)] += 1
    stats["latency_us"] += round(latency * 1e6)
    domain["requests"] += 1
    domain["responses"] += page.status is not None
    domain["errors"] += is_error
    domain["latency_us"] += round(latency * 1e6)


class _Page:
    def __init__(self, run: CrawlContext, intake: Intake, page: Fetched, stats: dict[str, int]) -> None:
        self._run = run
        self._intake = intake
        self._page = page
        self._stats = stats
        self._body = page.body
        self._items: list[bytes] = []
        self._response: Response | None = None
        self._change: str | None = None
        self._ask_spider = True
        self.entry = Entry.from_bytes(page.entry)
        callback = self.entry.request.callback
        if page.ending == "body" and callback and not hasattr(run.spider, callback):
            raise MissingCode(f"callback {callback!r}")

    def result(self, ask_spider: bool) -> Result:
        self._ask_spider = ask_spider
        stem = self._run.seen.of_entry(self.entry).hex()
        stem += "" if self.entry.request.unique else self.entry.head[7:12].hex()
        token = page_in_hand.set((stem, set()))
        try:
            outcome = self._guarded()
        finally:
            page_in_hand.reset(token)
        return Result(
            self._page.entry, outcome, [(f"{stem}-{n}", item) for n, item in enumerate(self._items)], self._change
        )

    def exchange(self) -> Exchange | None:
        page, request = self._page, self.entry.request
        if page.sent_headers is None or page.status is None:
            return None
        url, body = page.ending == "body" and page.url, None if page.packed_body is None else self._body
        return Exchange(
            url or request.url,
            page.fetched_at,
            request.method,
            page.sent_headers,
            request.body,
            page.status,
            page.headers,
            body,
        )

    def _guarded(self) -> Outcome:
        run, page = self._run, self._page
        try:
            return self._with_changes() if run.spec.changed_only and self.entry.kind == "page" else self._outcome()
        except BaseException as error:
            if not is_page_error(error):
                raise
            # The spider may have changed the request's meta.
            self.entry, self._items = Entry.from_bytes(page.entry), []
            tries = self.entry.attempts - self.entry.probes
            if isinstance(error, Retry) and tries <= run.spec.retries:
                return outcomes.again(
                    run, self.entry, page.entry, backoff(tries) if error.after is None else error.after
                )
            if isinstance(error, TooManyLinks | SitemapTooLarge):
                return self._fail("too-large", str(error))
            return self._fail("spider-error", blame(run, error, self.entry.request, self._response))

    def _with_changes(self) -> Outcome:
        if self._page.ending == "again":
            return self._outcome()
        if moved := respelled(self._run, self.entry, self._page):
            origin, path = split(moved.request.url)
            self._intake.queue(moved, origin, [path], force=True)
            return outcomes.done(self._run, self.entry)
        change = compare(self._run, self.entry, self._page, self._body)
        if change.needs_links:
            self._parse()
            self._items = []
        is_settled = change.kind in ("same", "gone", "still-gone")
        outcome = outcomes.done(self._run, self.entry) if is_settled else self._outcome()
        self._stats["pages_unchanged"] += change.kind == "same"
        if change.kind == "gone":
            self._items = [orjson.dumps({"url": change.url, "status": self.entry.missed or self._page.status})]
        if change.kind:
            self._items, self._change = [marked(item, change.kind) for item in self._items], change.kind
        return outcome | {"remember": change.remember} if "remember" in outcome else outcome

    def _outcome(self) -> Outcome:
        run, page, entry = self._run, self._page, self.entry
        if page.ending == "again":
            return outcomes.again(run, entry, page.entry, page.wait)
        if page.ending == "redirect":
            return self._redirect()
        if page.ending == "body" and entry.kind == "page":
            self._parse()
            return outcomes.done(run, entry) | {"page": True}
        if entry.kind == "robots":
            sitemaps.take_robots(run, self._intake, entry, self._body)
        elif page.ending == "body":
            if complaint := sitemaps.take_sitemap(run, self._intake, entry, self._body):
                return self._fail("bad-response", complaint)
        elif page.ending == "skipped":
            return outcomes.skipped(run, entry, page.reason, page.error, page.status)
        elif page.ending == "failed" and not sitemaps.is_absent(entry, page.status):
            return self._fail(page.reason, page.error)
        return outcomes.done(run, entry)

    def _redirect(self) -> Outcome:
        run, page, entry = self._run, self._page, self.entry
        target = redirects.follow(run, self._intake, entry, page.status or 302, page.url or "")
        if isinstance(target, Entry):
            return outcomes.redirected(run, entry, target, page.status)
        if target.reason == "redirect-loop":
            return self._fail(*target)
        return outcomes.skipped(run, entry, target.reason, target.error, page.status)

    def _parse(self) -> None:
        run, yields = self._run, Outputs(self._run.spider)
        self._response = response = response_of(self.entry, self._page, self._body)
        try:
            run_hooks(run.spider, run.records, response, yields)
        except (Retry, TooManyOutputs):
            raise
        except Exception:
            # The page's links are kept, so that one bad page does not cut off all that lies behind it.
            self._take(yields, response.url)
            raise
        self._take(yields, response.url)
        if run.spec.check_links:
            self._intake.check_assets(self._child(Request(""), response.url), assets(response))

    def _child(self, request: Request, parent: str) -> Entry:
        return Entry(request, self.entry.depth + 1, parent)

    def _take(self, yields: Outputs, parent: str) -> None:
        self._items = yields.items
        if yields.urls:
            self._intake.offer(self._child(Request("", jar=self.entry.request.jar), parent), yields.urls)
        for request in yields.requests:
            if url := resolve(request.url, parent):
                self._intake.offer(self._child(request, parent), [url])
            else:
                self._intake.drop_unfetchable(request)

    def _fail(self, reason: str, error: str | None) -> dict[str, Any]:
        run, entry = self._run, self.entry
        failure = Failure.of(entry, reason, error, self._page.status, "failed")
        outcome = outcomes.failed(run, entry, failure)
        if self._ask_spider and overrides(run.spider, "on_error"):
            try:
                (yields := Outputs(run.spider)).call(run.spider.on_error, failure)
                self._take(yields, failure.url)
            except BaseException as mistake:
                if not is_page_error(mistake):
                    raise
                said = f"{blame(run, mistake, entry.request)}, after the URL had failed as {reason}"
                return outcomes.failed(run, entry, Failure.of(entry, "spider-error", said, failure.status, "failed"))
        return outcome
