"""One crawl as one worker process has it: its options, its spider, and what is cached or kept open for it."""

import secrets
import threading
from contextvars import ContextVar

from ..control.crawl import Crawl
from ..extraction.extractor import Extractor
from ..fetching.guard import Guard
from ..fetching.protocol import Fetcher, FetcherSetup
from ..fetching.registry import check_fetcher, make_fetcher
from ..frontier.client import RedisClient
from ..frontier.grants import Grants, trust_grant
from ..frontier.jars import Jars
from ..frontier.known import KnownLinks
from ..frontier.memory import Memory
from ..frontier.options import StoredOptions
from ..frontier.robots import RobotsCache
from ..frontier.seen import SeenKeys
from ..frontier.state import SharedState
from ..middlewares.headers import CrawlHeaders, agents
from ..middlewares.proxies import Proxies
from ..sinks.protocol import Sink
from ..sinks.registry import is_archive, is_file, open_database
from ..spider import Spider, initialise, overrides
from ..urls.scope import Scope

item_in_hand: ContextVar[str | None] = ContextVar("item_in_hand", default=None)
"""The id of the item that is in the pipelines."""
page_in_hand: ContextVar[tuple[str, set[str]] | None] = ContextVar("page_in_hand", default=None)
"""The id of the page that is being parsed, and the keys that it has asked `first_time` about."""

_MAKING = {"spider", "rules", "extract"}
_TAKING = {"scope", "include", "exclude", "max_depth", "ignore_robots", "ignore_params", "keep_trailing_slash"}


class CrawlContext:
    """Built for one revision of the options. A `previous` run hands on its spider."""

    def __init__(
        self, redis: RedisClient, crawl: Crawl, revision: int, kind: type[Spider], previous: "CrawlContext | None"
    ) -> None:
        self.redis = redis
        self.crawl = crawl
        self.revision = revision
        self.options = StoredOptions.read(redis, crawl.id)
        self.spec = spec = self.options.spec()
        check_fetcher(spec.fetcher)
        self.levelled = spec.max_depth is not None
        self.archives = any(map(is_archive, spec.output))
        self.seen = SeenKeys(spec)
        self.records = Extractor(spec)
        self.memory = Memory(redis, crawl.name)
        self.makes = spec.model_dump_json(include=_MAKING, exclude_defaults=True).encode()
        self.takes = spec.model_dump_json(include=_TAKING, exclude_defaults=True).encode()
        """The options that decide a page's items, and those that choose among its links."""
        self.robots = RobotsCache(redis, spec, agents(spec, lambda mark: self.marks.get(mark)))
        self._generation = (0, 0)
        self._forget()
        self._guard = Guard(spec.allow_network, lambda host, port: self.marks.get(trust_grant(host, port)) is not None)
        self.proxies = Proxies(spec)
        self._lock = threading.Lock()
        self._fetchers: dict[tuple[str, bool], Fetcher] = {}
        self._sinks: dict[str, Sink] = {}
        self.spider: Spider = self._spider(kind, previous)

    def _forget(self) -> None:
        self.known = KnownLinks()
        self.jars = Jars(self.redis, self.crawl.id)
        self.marks = Grants(self.redis, self.crawl.id)
        self.scope = Scope(self.spec, self.marks.get)
        self.headers = CrawlHeaders(self.spec, self.marks.get)

    def _spider(self, kind: type[Spider], previous: "CrawlContext | None") -> Spider:
        kept = previous.spider if previous and previous.spec.arg == self.spec.arg else None
        spider = kept or kind.__new__(kind)
        vars(spider).update(
            args=self.spec.arg,
            state=SharedState(self.redis, self.crawl.id),
            crawl=self.crawl,
            _celeriac_extractor=self.records,
            _claim=self._claim,
        )
        if not kept:
            initialise(spider)
        return spider

    def _claim(self, key: str) -> bool:
        # The item's or page's id is what is kept, so that one which is repeated gets the same answers.
        page, asked = page_in_hand.get() or (None, set())
        if (key := str(key)) in asked:
            return False
        asked.add(key)
        mine = (item_in_hand.get() or page or secrets.token_hex(8)).encode()
        return bool(
            self.redis.run("put", crawl=self.crawl.id, part="firsts", field=key, value=mine, if_new=True) == mine
        )

    def catch_up(self, marks: int, epoch: int | None = None) -> None:
        """A restore, or a Redis that restarted, may have taken back what was cached."""
        generation = (self._generation[0] if epoch is None else epoch, self.redis.connections_lost)
        if generation != self._generation:
            self._generation = generation
            self._forget()
        self.marks.catch_up(marks)

    def fetcher(self, name: str, with_session: bool) -> Fetcher:
        key = name, with_session and overrides(self.spider, "session")
        with self._lock:
            if key not in self._fetchers:
                setup = FetcherSetup(self._guard, self.spec.ca_bundle, self.spider.session if key[1] else None)
                self._fetchers[key] = make_fetcher(name, setup)
            return self._fetchers[key]

    def sinks(self) -> list[Sink]:
        with self._lock:
            for target in self.spec.output:
                if target not in self._sinks and not is_file(target):
                    self._sinks[target] = open_database(target)
            return list(self._sinks.values())

    def close(self) -> None:
        for fetcher in self._fetchers.values():
            fetcher.close()
        for sink in self._sinks.values():
            sink.close()
