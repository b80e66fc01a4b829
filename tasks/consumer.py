"""Celery's consumer, for workers and for beat, made to sit out the broker's outages."""

import logging
import time
from typing import Any

import redis
from celery.worker.consumer import Consumer, Control
from celery.worker.pidbox import gPidbox

from ..crawler.common.log import log
from ..crawler.frontier.connections import NotPrimary
from .logs import OUTAGES


class _GreenMailbox(gPidbox):  # type: ignore[misc]
    """It has a connection of its own. Celery's ends with that, and leaves the worker deaf to the autoscaler."""

    _turn: object = None

    def start(self, consumer: Any) -> None:
        self._turn = object()
        consumer.pool.spawn_n(self._listen, consumer, self._turn)

    def on_stop(self) -> None:
        self._turn = None
        super().on_stop()

    def _listen(self, consumer: Any, turn: object) -> None:
        while self._turn is turn:
            try:
                self.loop(consumer)
                return
            except (*OUTAGES, *consumer.connection_errors):
                time.sleep(1)


class PatientControl(Control):  # type: ignore[misc]
    def __init__(self, consumer: Any, **kwargs: Any) -> None:
        super().__init__(consumer, **kwargs)
        if self.is_green:
            self.box = box = _GreenMailbox(consumer)
            self.start, self.stop, self.shutdown = box.start, box.stop, box.shutdown


class PatientConsumer(Consumer):  # type: ignore[misc]
    class Blueprint(Consumer.Blueprint):  # type: ignore[misc]
        default_steps = tuple(
            PatientControl if step.endswith(":Control") else step for step in Consumer.Blueprint.default_steps
        )

    def on_connection_error_after_connected(self, exc: Exception) -> None:
        if self.task_consumer:
            # kombu would try to put the messages in hand back, fail, and dump them into the temporary folder.
            self.task_consumer.channel.do_restore = False
        super().on_connection_error_after_connected(exc)
        if isinstance(exc, redis.OutOfMemoryError):
            log("redis-unavailable", logging.WARNING, error="Redis is full; raise its maxmemory or delete a crawl")
        if isinstance(exc, redis.ResponseError | NotPrimary):
            # A full or read-only Redis accepts each new connection, so Celery would try again with no pause.
            time.sleep(2)
