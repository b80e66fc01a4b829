"""Decides which of the URLs that a batch found go to the frontier."""

from collections import defaultdict
from collections.abc import Iterable

from .. import signals
from ..frontier import failures
from ..frontier.entries import Entry
from ..frontier.failures import Failure
from ..frontier.found import Found
from ..frontier.grants import seed_grants
from ..request import Request
from ..spider import overrides
from ..urls.resolve import split, without_login
from ..urls.traps import trap
from .context import CrawlContext
from .fetch.download import copy_of

_UNKNOWN = 1 << 30


class Intake:
    def __init__(self, run: CrawlContext) -> None:
        self._run = run
        self._asks_spider = overrides(run.spider, "check_url")
        self._marked: set[str] = set()
        self._checked: set[str] = set()
        self.found = Found(run.seen, run.levelled)
        self.links: dict[str, int] = {}
        """What was offered to the seen set, and at which level."""
        self.filtered = 0

    def refusal(self, url: str, origin: str, depth: int) -> str | None:
        run, scope = self._run, self._run.scope
        if not (scope.has_site(origin) if scope.by_origin else scope.holds(url)):
            return "scope"
        if run.spec.max_depth is not None and depth > run.spec.max_depth:
            return "depth"
        if trap(url):
            return "trap"
        return "rejected" if self._asks_spider and not run.spider.check_url(url) else None

    def offer(self, like: Entry, urls: list[str]) -> None:
        """Queues those of the resolved `urls` that belong to the crawl, each as an entry `like` that one."""
        run, request = self._run, like.request
        is_link = request.unique and request.method == "GET" and not request.body
        level = like.depth if run.levelled else 0
        if run.spec.check_links:
            self._refer(like, urls)
        if is_link:
            fresh = [url for url in run.known.unknown(urls, level) if self.links.get(url, _UNKNOWN) > level]
            self._drop(like, set(urls).difference(fresh) if signals.request_dropped.receivers else (), "seen")
            self.filtered += len(urls) - len(fresh)
            urls = fresh
        paths, taken = defaultdict(list), []
        for url in urls:
            origin, path = split(url)
            if reason := self.refusal(origin + path, origin, like.depth):
                self._refuse(like, origin + path, reason)
                continue
            if self._is_forbidden_spelling(like, origin, path):
                self._skip_spelling(like, origin + path)
            else:
                paths[origin].append(path)
            taken.append(url)
        for origin, some in paths.items():
            self.queue(like, origin, some)
        # Only now, because `check_url` may have raised.
        self.links.update(dict.fromkeys(taken if is_link else (), level))

    def _is_forbidden_spelling(self, like: Entry, origin: str, path: str) -> bool:
        """Were it queued, `/p?sid=1` or `/blog/` would use up the visit to a `/p` or `/blog` that robots.txt allows."""
        spec = self._run.spec
        has_twin = path[-1] == "/" or "/?" in path or spec.ignore_params
        if not has_twin or spec.ignore_robots or not (like.parent or "").startswith(f"{origin}/"):
            return False
        robots, url = self._run.robots.recent(origin), origin + path
        return robots is not None and not robots.allows(url) and robots.allows(self._run.seen.canonical(url))

    def _skip_spelling(self, like: Entry, url: str) -> None:
        self.filtered += 1
        self._drop(like, [url], "robots")
        entry = Entry(Request(url), like.depth, like.parent)
        listing = failures.write(Failure.of(entry, "robots", "robots.txt disallows it", None, "skipped"))
        self.found.skip(self._run.seen.of_spelling(url), listing)

    def queue(self, like: Entry, origin: str, paths: list[str], force: bool = False) -> None:
        outside = like.kind == "check" and not self._run.scope.has_site(origin)
        self.found.add(like, origin, paths, force=force or not like.request.unique, outside=outside)

    def _refer(self, like: Entry, urls: list[str]) -> None:
        for url in urls if like.parent else ():
            self.found.refer(without_login(url)[0], like.parent or "")

    def _refuse(self, like: Entry, url: str, reason: str) -> None:
        self.filtered += 1
        self._drop(like, [url], reason)
        if reason == "trap":
            self.skip(Entry(Request(url), like.depth, like.parent), reason, trap(url))
        elif reason != "scope":
            self.found.refuse(url, reason)
        if reason in ("scope", "depth") and self._run.spec.check_links and like.request.method == "GET":
            self._check(like, [url])

    def skip(self, entry: Entry, reason: str, error: str | None) -> None:
        listing = failures.write(Failure.of(entry, reason, error, None, "skipped"))
        self.found.skip(self._run.seen.of_entry(entry), listing)

    def _drop(self, like: Entry, urls: Iterable[str], reason: str) -> None:
        for url in urls if signals.request_dropped.receivers else ():
            request = copy_of(like.request)
            request.url = url
            signals.request_dropped.emit(self._run.spider, request=request, reason=reason)

    def drop_unfetchable(self, request: Request) -> None:
        """For a request such as one for `mailto:`."""
        self.filtered += 1
        signals.request_dropped.emit(self._run.spider, request=request, reason="scope")

    def check_assets(self, like: Entry, urls: list[str]) -> None:
        self._refer(like, urls)
        self._check(like, urls)

    def _check(self, like: Entry, urls: list[str]) -> None:
        check = Entry(Request("", jar=like.request.jar), like.depth, like.parent, "check")
        for url in urls:
            if url not in self._checked and not self._run.scope.excludes(url) and not trap(url):
                self._checked.add(url)
                origin, path = split(url)
                self.queue(check, origin, [path])

    def _mark(self, mark: str, value: str = "") -> None:
        if mark not in self._marked:
            self._marked.add(mark)
            self.found.mark(mark, value)

    def widen_scope(self, url: str) -> None:
        """Takes in what a seed stands for, or the target of its redirect."""
        run, origin = self._run, split(url)[0]
        for mark in run.scope.grants_of_seed(url) if run.spec.scope != "any" else ():
            self._mark(mark)
        if run.spec.sitemaps and (sitemaps := f"sitemaps {origin}") not in self._marked:
            self._marked.add(sitemaps)
            self.queue(Entry(Request(""), kind="robots"), origin, ["/robots.txt"])

    def mark_seed(self, url: str, trusted: bool) -> None:
        # Seeds may come by the million, and most share their marks with the one before.
        origin = f"{url[: url.index('/', 8)]} {trusted}"
        if origin not in self._marked or self._run.spec.scope == "prefix":
            self._marked.add(origin)
            self.widen_scope(url)
            for mark, value in seed_grants(url, trusted).items():
                self._mark(mark, value)
