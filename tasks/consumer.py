"""Celery's consumer, for workers and for beat, made to outlast the broker's outages and to follow the pool's size."""

import logging
import secrets
import time
from typing import Any

import redis
from celery.worker.consumer import Consumer, Control
from celery.worker.pidbox import gPidbox

from ..crawler.common.log import log
from ..crawler.frontier.connections import NotPrimary
from .logs import OUTAGES


class _GreenMailbox(gPidbox):  # type: ignore[misc]
    """Receives control commands on a gevent pool. Celery's ends for good when its connection is lost."""

    _run_token: object = None

    def start(self, consumer: Any) -> None:
        self._run_token = object()
        consumer.pool.spawn_n(self._listen, consumer, self._run_token)

    def on_stop(self) -> None:
        self._run_token = None
        super().on_stop()

    def _listen(self, consumer: Any, token: object) -> None:
        while self._run_token is token:
            try:
                self.loop(consumer)
                return
            except (*OUTAGES, *consumer.connection_errors):
                time.sleep(1)


class _Control(Control):  # type: ignore[misc]
    def __init__(self, consumer: Any, **kwargs: Any) -> None:
        super().__init__(consumer, **kwargs)
        # On RabbitMQ, two workers of one name would otherwise share a queue, or be locked out of it.
        mailbox, token = consumer.app.control.mailbox, secrets.token_hex(4)
        mailbox.get_queue = lambda name: type(mailbox).get_queue(mailbox, f"{name}.{token}")
        if self.is_green:
            self.box = box = _GreenMailbox(consumer)
            self.start, self.stop, self.shutdown = box.start, box.stop, box.shutdown


class ReconnectingConsumer(Consumer):  # type: ignore[misc]
    class Blueprint(Consumer.Blueprint):  # type: ignore[misc]
        default_steps = tuple(
            _Control if step.endswith(":Control") else step for step in Consumer.Blueprint.default_steps
        )

    def follow_pool_size(self, size_before: int) -> None:
        """Changes how many messages the broker sends at once, after the pool has been resized."""
        self._update_prefetch_count(self.pool.num_processes - size_before)
        if self.conninfo.transport.driver_type == "amqp":
            self.call_soon(self._consume_again)

    def _consume_again(self) -> None:
        # From version 4 on, RabbitMQ applies a new prefetch limit only to consumers that start after it.
        self.qos.update()
        self.task_consumer.cancel()
        self.task_consumer.consume()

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
