"""The runs of a worker process."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ..common.exceptions import describe
from ..common.log import log
from ..control.crawl import Crawl
from ..frontier import keys
from ..frontier.client import RedisClient
from ..spider import Spider
from ..stages.context import CrawlContext

_CHECK_AFTER = 2
_DROP_AFTER = 600


class MissingCode(Exception):
    """This worker lacks the spider or a callback. The work stays queued for one that has it."""


@dataclass
class _Slot:
    name: str
    spider: str | None
    used: float = field(default_factory=time.monotonic)
    lock: threading.Lock = field(default_factory=threading.Lock)
    runs: list[CrawlContext] = field(default_factory=list)
    """The last is current. The others stay open for the batches that began with them."""


class ContextCache:
    def __init__(self, redis: RedisClient, spiders: Mapping[str, type[Spider]]) -> None:
        self._redis = redis
        self._spiders = spiders
        self._slots: dict[str, _Slot] = {}
        self._lock = threading.Lock()

    def _slot(self, crawl_id: str) -> _Slot:
        with self._lock:
            if slot := self._slots.get(crawl_id):
                slot.used = time.monotonic()
                return slot
        record = self._redis.crawl_record(crawl_id)
        with self._lock:
            return self._slots.setdefault(crawl_id, _Slot(record["name"], record.get("spider")))

    def name(self, crawl_id: str) -> str:
        return self._slot(crawl_id).name

    def spider_class(self, crawl_id: str) -> type[Spider]:
        name = self._slot(crawl_id).spider
        if name and name not in self._spiders:
            raise MissingCode(f"spider {name!r}")
        return self._spiders[name] if name else Spider

    def get(self, crawl_id: str, revision: int) -> CrawlContext:
        slot = self._slot(crawl_id)
        with slot.lock:
            last = slot.runs[-1] if slot.runs else None
            if not last or last.revision < revision:
                crawl = Crawl(self._redis, crawl_id, slot.name)
                slot.runs.append(CrawlContext(self._redis, crawl, revision, self.spider_class(crawl_id), last))
            return slot.runs[-1]

    def tidy(self, is_busy: Callable[[str], bool]) -> None:
        """Closes the runs of crawls that have stopped, or that have given this process no work for long."""
        for crawl_id, slot in list(self._slots.items()):
            idle = time.monotonic() - slot.used
            if idle < _CHECK_AFTER or is_busy(crawl_id):
                continue
            record = self._redis.record(keys.CRAWL + crawl_id)
            if idle > _DROP_AFTER or not record or record["state"] == "stopped":
                with self._lock:
                    if time.monotonic() - slot.used < _CHECK_AFTER:
                        continue
                    self._slots.pop(crawl_id, None)
                _close(slot)

    def close(self) -> None:
        while self._slots:
            _close(self._slots.popitem()[1])


def _close(slot: _Slot) -> None:
    for run in slot.runs:
        try:
            run.close()
        except Exception as error:
            log("clean-up-failed", logging.WARNING, crawl=slot.name, error=describe(error))
