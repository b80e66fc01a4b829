"""The threads in each worker, one for each shard, that turn work in Redis into Celery messages."""

import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

from ..crawler.cluster.relay import relay
from ..crawler.common.exceptions import log_error
from ..crawler.common.log import log
from ..crawler.frontier.client import RedisClient
from ..crawler.frontier.dispatch import Pass, dispatch
from ..crawler.frontier.wakeups import Wakeups
from ..settings.errors import Unavailable
from .heartbeat import Heartbeat
from .sender import Sender

_SHORT_PAUSE, _LONG_PAUSE = 0.002, 0.1
_MANY_SLOTS = 4
"""How long changes gather between two passes. That grows while many slots are busy and find their work themselves."""
_RELAY_THREADS = 4


class Dispatcher:
    def __init__(self, consumer: Any, heartbeat: Heartbeat) -> None:
        self._redis: RedisClient = consumer.app.redis
        self._heartbeat = heartbeat
        self._sender = Sender(consumer, heartbeat)
        self._passes: dict[int, Pass] = {}
        self._relays = ThreadPoolExecutor(_RELAY_THREADS, "celeriac-relay")
        self._relaying: set[str] = set()
        self._errors: dict[int, str] = {}
        self._stopping = threading.Event()

    def start(self) -> None:
        for shard in self._redis.shards:
            threading.Thread(target=self._run, args=(shard,), name="celeriac-dispatcher", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()
        self._relays.shutdown(wait=False, cancel_futures=True)
        self._heartbeat.sign_off()
        self._sender.close()

    def _run(self, shard: RedisClient) -> None:
        while not self._stopping.is_set():
            try:
                self._serve(shard)
            except Exception as error:  # Redis's or the broker's; whatever was not sent is dispatched again
                self._passes.pop(shard.number, None)
                if repr(error) not in self._errors.values() and not self._stopping.is_set():
                    log_error("dispatch-failed", logging.WARNING, error)
                self._errors[shard.number] = repr(error)
                self._stopping.wait(0.5)

    def _serve(self, shard: RedisClient) -> None:
        with closing(Wakeups(shard)) as wakeups:
            pause, last_pass = _SHORT_PAUSE, 0.0
            wakeups.listen(True)
            while not self._stopping.is_set():
                until_beat = self._heartbeat.tick(shard)
                found = self._make_pass(shard)
                if self._errors.pop(shard.number, None) and not self._errors:
                    log("dispatch-resumed", logging.WARNING)
                if wakeups.listen(found.is_on_duty):
                    continue  # it may have missed a change
                timeout = min(until_beat, found.sleep / 1000) if found.is_on_duty else until_beat
                is_needless = not found.messages and found.busy >= _MANY_SLOTS and not found.lacks_slots
                is_needless |= found.has_enough_on_standby
                is_soon = time.monotonic() - last_pass < pause + _LONG_PAUSE / 2
                pause = min(2 * pause, _LONG_PAUSE) if is_needless and is_soon else max(pause / 4, _SHORT_PAUSE)
                last_pass = time.monotonic()
                time.sleep(pause)
                wakeups.wait(timeout - pause)

    def _make_pass(self, shard: RedisClient) -> Pass:
        others = [each for number, each in list(self._passes.items()) if number != shard.number]
        self._passes[shard.number] = found = dispatch(shard, self._heartbeat.key, others)
        self._sender.send(shard, found)
        for batch in found.lapsed:
            log("lease-lapsed", logging.WARNING, crawl=batch.crawl, stage=batch.stage)
        for crawl_id in set(found.relays) - self._relaying:
            self._relaying.add(crawl_id)
            self._relays.submit(self._relay, crawl_id)
        return found

    def _relay(self, crawl_id: str) -> None:
        self._relaying.discard(crawl_id)
        try:
            relay(self._redis, crawl_id)
        except Unavailable:
            pass  # the dispatchers meet the same, and say so
        except Exception as error:
            log_error("dispatch-failed", logging.ERROR, error, crawl=crawl_id)
