"""Decides which of the URLs that a batch found go to the frontier."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial

from .. import signals
from ..common.hook_timer import timed
from ..features.points import BatchOutput, Links
from ..frontier import failures
from ..frontier.entries import Entry
from ..frontier.failures import Failure
from ..frontier.found import Found
from ..frontier.grants import seed_grants
from ..frontier.known import UNKNOWN
from ..request import Request, copy_of
from ..spider import overrides
from ..spiders.hooks import accepts_url
from ..urls.resolve import split
from ..urls.traps import trap
from .context import CrawlContext


class LinkCollector:
    """Collects one batch's URLs in `found`. Features know it as a `LinkQueue`, which documents its methods."""

    def __init__(self, context: CrawlContext, batch: BatchOutput) -> None:
        self._context = context
        self._batch = batch
        self.resolve = context.resolve
        self._asks_spider = overrides(context.spider, "check_url")
        self._done: set[str | tuple[str, ...]] = set()
        self.found = Found(context.seen, context.levelled)
        self.levels: dict[str, int] = {}
        """The links that were offered to the seen set, and at which level."""

    def _is_new(self, key: str | tuple[str, ...]) -> bool:
        is_new = key not in self._done
        self._done.add(key)
        return is_new

    def refusal(self, url: str, origin: str, depth: int) -> str | None:
        """Returns the reason for which the crawl does not follow a link, or None if it does."""
        scope, max_depth = self._context.scope, self._context.spec.max_depth
        if not (scope.has_site(origin) if scope.by_origin else scope.holds(url)):
            return "trap" if url in scope.undecided else "scope"
        if max_depth is not None and depth > max_depth:
            return "depth"
        if trap(url):
            return "trap"
        return "rejected" if self._asks_spider and not accepts_url(self._context.spider, url) else None

    def _refusals(self, urls: list[str], depth: int) -> list[tuple[str, str | None]]:
        return [(url := origin + path, self.refusal(url, origin, depth)) for origin, path in map(split, urls)]

    def offer(self, template: Entry, urls: list[str]) -> None:
        context, request, fresh = self._context, template.request, urls
        is_link = request.unique and request.method == "GET" and not request.body and not request.actions
        level = template.depth if context.levelled else 0
        if is_link:
            fresh = [url for url in context.known.unknown(urls, level) if self.levels.get(url, UNKNOWN) > level]
            self._announce_dropped(request, set(urls) - set(fresh) if signals.request_dropped.receivers else (), "seen")
        links = Links(template, urls, [], {}, self, self._batch)
        # The spider is asked about all of them in one timed call, since a call costs more than most answers.
        judge = partial(self._refusals, fresh, template.depth)
        for url, reason in timed(judge) if self._asks_spider and fresh else judge():
            if reason:
                links.refused[url] = reason
                self._refuse(template, url, reason)
            else:
                links.accepted.append(url)
        for before_queue in context.features.before_queue:
            before_queue(links)
        self._batch.stats["urls_filtered"] += len(urls) - len(links.accepted)
        self.add_all(template, links.accepted)
        self.levels.update(dict.fromkeys(links.accepted if is_link else (), level))

    def _refuse(self, template: Entry, url: str, reason: str) -> None:
        self._announce_dropped(template.request, [url], reason)
        if reason == "trap":
            detail = trap(url) or self._context.scope.undecided.get(url)
            self.skip(Entry(Request(url), template.depth, template.parent), reason, detail)
        elif reason != "scope":
            self.found.refuse(url, reason)

    def _announce_dropped(self, template: Request, urls: Iterable[str], reason: str) -> None:
        if urls and signals.request_dropped.receivers:
            timed(self._emit_dropped, template, urls, reason)

    def _emit_dropped(self, template: Request, urls: Iterable[str], reason: str) -> None:
        for url in urls:
            request = copy_of(template)
            request.url = url
            signals.request_dropped.emit(self._context.spider, request=request, reason=reason)

    def drop_unfetchable(self, request: Request) -> None:
        """Counts and announces a request that no crawl can make, such as one for `mailto:`."""
        self._batch.stats["urls_filtered"] += 1
        self._announce_dropped(request, [request.url], "scope")

    def add_all(self, template: Entry, urls: Iterable[str], force: bool = False) -> None:
        """Queues URLs without any filter but the seen set, and with `force` without that either."""
        paths = defaultdict(list)
        for origin, path in map(split, urls):
            paths[origin].append(path)
        for origin, some in paths.items():
            outside = not template.is_page and not self._context.scope.has_site(origin)
            self.found.add(template, origin, some, force or not template.request.unique, outside)

    def add(self, entry: Entry) -> None:
        if entry.is_page or self._is_new((entry.kind, entry.request.url)):
            self.add_all(entry, [entry.request.url])

    def revisit(self, entry: Entry) -> None:
        self.found.revisit(entry, *split(entry.request.url))

    def skip(self, entry: Entry, reason: str, detail: str | None) -> None:
        listing = failures.write(Failure.of(entry, reason, detail, None, "skipped"))
        self.found.skip(self._context.seen.of_entry(entry), listing)

    def grant(self, name: str, value: str = "") -> None:
        if self._is_new(name):
            self.found.grant(name, value)

    def widen_scope(self, url: str) -> None:
        context, origin = self._context, split(url)[0]
        for name in context.scope.grants_of_seed(url) if context.spec.scope != "any" else ():
            self.grant(name)
        for on_seed_origin in context.features.on_seed_origin:
            on_seed_origin(origin, self)

    def grant_seed(self, url: str, trusted: bool) -> None:
        """Gives the crawl all that a seed grants."""
        # Seeds may come by the million, and most grant the same as the one before.
        if self._is_new(("seed", url[: url.index("/", 8)], str(trusted))) or self._context.spec.scope == "prefix":
            self.widen_scope(url)
            for name, value in seed_grants(url, trusted).items():
                self.grant(name, value)
