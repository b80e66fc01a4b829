"""The crawls that a worker process has open."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ..common.exceptions import log_error
from ..control.crawl import Crawl
from ..frontier import keys
from ..frontier.client import RedisClient
from ..spider import Spider
from ..spiders.discovery import MissingCode
from ..stages.fleet_context import FleetContext

_CHECK_AFTER = 2
_DROP_AFTER = 600


@dataclass
class _OpenCrawl:
    name: str
    spider: str | None
    used: float = field(default_factory=time.monotonic)
    lock: threading.Lock = field(default_factory=threading.Lock)
    contexts: list[FleetContext] = field(default_factory=list)
    """The last is current. The others stay open for the batches that began with them."""


class ContextCache:
    """Makes a crawl's context when a task first needs it, and closes it when the crawl no longer does."""

    def __init__(self, redis: RedisClient, spiders: Mapping[str, type[Spider]]) -> None:
        self._redis = redis
        self._spiders = spiders
        self._crawls: dict[str, _OpenCrawl] = {}
        self._lock = threading.Lock()

    def _crawl(self, crawl_id: str) -> _OpenCrawl:
        with self._lock:
            if crawl := self._crawls.get(crawl_id):
                crawl.used = time.monotonic()
                return crawl
        record = self._redis.crawl_record(crawl_id)
        with self._lock:
            return self._crawls.setdefault(crawl_id, _OpenCrawl(record["name"], record.get("spider")))

    def name(self, crawl_id: str) -> str:
        return self._crawl(crawl_id).name

    def spider_class(self, crawl_id: str) -> type[Spider]:
        """Returns the crawl's spider, or raises MissingCode if this worker does not have it."""
        name = self._crawl(crawl_id).spider
        if name and name not in self._spiders:
            raise MissingCode(f"spider {name!r}")
        return self._spiders[name] if name else Spider

    def get(self, crawl_id: str, revision: int, opened: bool = True) -> FleetContext:
        """Returns a context that has at least this revision of the crawl's options."""
        crawl = self._crawl(crawl_id)
        with crawl.lock:
            last = crawl.contexts[-1] if crawl.contexts else None
            if not last or last.revision < revision:
                handle = Crawl(self._redis, crawl_id, crawl.name)
                crawl.contexts.append(FleetContext(self._redis, handle, revision, self.spider_class(crawl_id), last))
            if opened:
                crawl.contexts[-1].load_seeds()
            return crawl.contexts[-1]

    def close_idle(self, is_busy: Callable[[str], bool]) -> None:
        """Closes the contexts of crawls that have stopped, or that have given this process no work for long."""
        now = time.monotonic()
        idle = {id_: crawl for id_, crawl in list(self._crawls.items()) if now - crawl.used >= _CHECK_AFTER}
        # The agenda has every crawl that has not stopped.
        scores = self._redis.call("ZMSCORE", keys.AGENDA, *idle) if idle else []
        for (crawl_id, crawl), score in zip(idle.items(), scores, strict=True):
            if (score is None or now - crawl.used > _DROP_AFTER) and not is_busy(crawl_id):
                with self._lock:
                    if time.monotonic() - crawl.used < _CHECK_AFTER:
                        continue
                    self._crawls.pop(crawl_id, None)
                _close(crawl)

    def close(self) -> None:
        while self._crawls:
            _close(self._crawls.popitem()[1])


def _close(crawl: _OpenCrawl) -> None:
    for context in crawl.contexts:
        try:
            context.close()
        except Exception as error:
            log_error("clean-up-failed", logging.WARNING, error, crawl=crawl.name)
