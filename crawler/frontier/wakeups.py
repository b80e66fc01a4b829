"""Listens for the news that a shard's agenda has changed, so that a dispatcher can sleep until there is work."""

import time
from typing import Any

from . import keys
from .client import RedisClient


class Wakeups:
    def __init__(self, shard: RedisClient) -> None:
        self._shard = shard
        self._channel = shard.placed(keys.WAKE)
        self._server: object = None
        self._pubsub: Any = None

    def listen(self, is_wanted: bool) -> bool:
        """Subscribes where the shard now is, or unsubscribes. Returns whether it has just subscribed."""
        server = self._shard.raw if is_wanted else None
        if server is self._server:
            if self._pubsub:
                self._pubsub.connection.check_listener(self._subscribe)
            return False
        self.close()
        if server:
            self._server, self._pubsub = server, server.pubsub()
            self._subscribe()
        return is_wanted

    def _subscribe(self) -> None:
        (self._pubsub.ssubscribe if self._shard.is_cluster else self._pubsub.subscribe)(self._channel)

    def wait(self, seconds: float) -> None:
        """Returns as soon as there is news, or after `seconds`."""
        timeout = max(0, seconds)
        if not self._pubsub:
            time.sleep(timeout)
        while self._pubsub and self._pubsub.get_message(timeout=timeout):
            timeout = 0

    def close(self) -> None:
        pubsub, self._pubsub, self._server = self._pubsub, None, None
        if pubsub:
            pubsub.close()
