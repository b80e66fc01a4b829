"""Sends a dispatcher's messages to their Celery queues, and keeps the worker subscribed to the domains' queues."""

import threading
import time
from contextlib import suppress
from typing import Any

from ..crawler.frontier.client import RedisClient
from ..crawler.frontier.dispatch import Message, Pass
from ..crawler.frontier.leases import Ticket
from . import routing
from .heartbeat import Heartbeat

_SUBSCRIBE_SECONDS = 1.3
"""How long the workers may take to subscribe to a new queue. Until then its tickets use the shared one."""
_LATER_STAGES = {"fetch": ("store", "parse"), "parse": ("store",)}  # a chain is sent last task first


class Sender:
    """All of a worker's dispatchers share it, and so one connection to the broker."""

    def __init__(self, consumer: Any, heartbeat: Heartbeat) -> None:
        self._consumer = consumer
        self._app = consumer.app
        self._heartbeat = heartbeat
        self._lock = threading.Lock()
        self._producer: Any = None
        self._queues_of_shard: dict[int, set[str]] = {}
        self._queue_added_at: dict[str, float] = {}
        self._declared: set[str] = set()
        self._chains = {
            stage: [dict(self._app.signature(f"celeriac.{s}")) for s in rest] for stage, rest in _LATER_STAGES.items()
        }

    def send(self, shard: RedisClient, found: Pass) -> None:
        with self._lock:
            self._follow_queues(shard.number, set(found.queues) - found.pinned.keys())
            try:
                for message in found.messages:
                    self._send(shard, message, found.pinned)
            except Exception:
                self.close()
                raise

    def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            with suppress(Exception):  # it may be broken
                producer.connection.release()

    def _follow_queues(self, shard: int, domains: set[str]) -> None:
        if domains == self._queues_of_shard.get(shard, set()):
            return
        self._queues_of_shard[shard] = domains
        now, before = time.monotonic(), self._queue_added_at
        self._queue_added_at = {
            domain: before.get(domain, now) for some in self._queues_of_shard.values() for domain in some
        }
        if self._heartbeat.general:
            self._declared.clear()
            self._consumer.call_soon(self._subscribe)

    def _subscribe(self) -> None:
        """Makes the worker consume from the present domain queues. It must run in the consumer's thread."""
        consumer, queues = self._consumer, self._app.amqp.queues
        wanted = {*self._queue_added_at, *self._heartbeat.pins}
        present = {domain for name in queues.consume_from if (domain := routing.domain_of_queue(name))}
        for name in map(routing.queue_of_domain, wanted - present):
            queues.add(routing.queue(name))
            consumer.add_task_queue(name)
        for name in map(routing.queue_of_domain, present - wanted):
            consumer.cancel_task_queue(name)
            queues.pop(name, None)

    def _queue_for(self, message: Message, pinned: dict[str, int]) -> str | None:
        """Returns the queue for a message, or None for its task's usual one."""
        domain = Ticket.read(message.ticket).domain if message.ticket else ""
        if message.spider and domain not in pinned:
            return routing.queue_of_spider(message.spider)
        is_served = (
            domain in pinned or time.monotonic() - self._queue_added_at.get(domain, float("inf")) > _SUBSCRIBE_SECONDS
        )
        return routing.queue_of_domain(domain if is_served else "") if message.ticket else None

    def _send(self, shard: RedisClient, message: Message, pinned: dict[str, int]) -> None:
        if not self._producer:
            self._producer = self._app.amqp.Producer(self._app.connection_for_write(), auto_declare=False)
            self._declared.clear()
        options = {}
        if name := self._queue_for(message, pinned):
            queue = routing.queue(name)
            # kombu would declare a queue that expires again for each message.
            options = {"queue": queue, "declare": [] if name in self._declared else [queue]}
            self._declared.add(name)
        label = shard.label(message.ticket or message.batch or "")
        if message.is_small:
            self._app.tasks["celeriac.small_batches"].apply_async(
                (message.stage, label), producer=self._producer, **options
            )
            return
        chain = self._chains.get(message.stage)
        if chain and message.spider:
            chain = [step | {"options": {"queue": routing.queue_of_spider(message.spider)}} for step in chain]
        self._app.tasks[f"celeriac.{message.stage}"].apply_async(
            (label,), chain=chain, producer=self._producer, **options
        )
