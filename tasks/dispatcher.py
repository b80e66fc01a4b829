"""The thread in each worker that turns work in Redis into Celery messages. It sleeps until there is some."""

import logging
import threading
import time
from contextlib import closing
from typing import Any

from ..crawler.common.log import log
from ..crawler.frontier import keys
from ..crawler.frontier.client import RedisClient
from ..crawler.frontier.leases import Ticket
from ..crawler.frontier.packing import unpack
from . import routing
from .heartbeat import Heartbeat

_SUBSCRIBE_SECONDS = 0.3
"""How long the workers may take to subscribe to a new queue. Until then its tickets use the shared one."""
_PAUSE_PER_WORKER = 0.001
"""Every dispatcher wakeups for every change, so the more there are, the longer each lets changes gather."""
_LATER_STAGES = {"fetch": ("store", "parse"), "parse": ("store",)}  # a chain is sent last task first


class Dispatcher:
    def __init__(self, consumer: Any, heartbeat: Heartbeat) -> None:
        self._consumer = consumer
        self._app = consumer.app
        self._redis: RedisClient = consumer.app.redis
        self._heartbeat = heartbeat
        self._queue_added_at: dict[str, float] = {}
        self._declared: set[str] = set()
        self._chains = {
            stage: [dict(self._app.signature(f"celeriac.{s}")) for s in rest] for stage, rest in _LATER_STAGES.items()
        }
        self._last_error: str | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="celeriac-dispatcher", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._heartbeat.sign_off()

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._serve()
            except Exception as error:  # Redis's or the broker's; whatever was not sent is dispatched again
                if (text := f"{type(error).__name__}: {error}") != self._last_error:
                    log("dispatch-failed", logging.WARNING, error=text)
                self._last_error = text
                self._stopping.wait(0.5)

    def _serve(self) -> None:
        wakeups: Any = self._redis.raw.pubsub()
        with closing(wakeups), self._app.connection_for_write() as connection:
            wakeups.subscribe(keys.WAKE)
            producer, self._declared = self._app.amqp.Producer(connection, auto_declare=False), set()
            while not self._stopping.is_set():
                wakeups.connection.check_listener(lambda: wakeups.subscribe(keys.WAKE))
                until_beat = self._heartbeat.tick()
                reply = unpack(self._redis.run("dispatch"))
                self._follow_queues(reply["queues"], reply["pinned"])
                for message in reply["messages"]:
                    self._send(producer, message, reply["pinned"])
                for batch in reply["lapsed"]:
                    log("lease-lapsed", logging.WARNING, **batch)
                if self._last_error:
                    self._last_error = None
                    log("dispatch-resumed", logging.WARNING)
                time.sleep(min(0.05, _PAUSE_PER_WORKER * reply["workers"]))
                timeout = max(0, min(until_beat, reply["sleep"] / 1000))
                while wakeups.get_message(timeout=timeout):
                    timeout = 0

    def _follow_queues(self, domains: list[str], pinned: dict[str, int]) -> None:
        now, before = time.monotonic(), self._queue_added_at
        self._queue_added_at = {domain: before.get(domain, now) for domain in domains if domain not in pinned}
        if self._heartbeat.general and self._queue_added_at.keys() != before.keys():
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

    def _queue_for(self, message: dict[str, str], pinned: dict[str, int]) -> str | None:
        """Returns the queue for a message, or None for its task's usual one."""
        domain = Ticket.read(message["ticket"]).domain if "ticket" in message else ""
        if "spider" in message and domain not in pinned:
            return routing.queue_of_spider(message["spider"])
        is_served = (
            domain in pinned or time.monotonic() - self._queue_added_at.get(domain, float("inf")) > _SUBSCRIBE_SECONDS
        )
        return routing.queue_of_domain(domain if is_served else "") if "ticket" in message else None

    def _send(self, producer: Any, message: dict[str, str], pinned: dict[str, int]) -> None:
        stage, options = message["stage"], {}
        if name := self._queue_for(message, pinned):
            queue = routing.queue(name)
            # kombu would declare a queue that expires again for each message.
            options = {"queue": queue, "declare": [] if name in self._declared else [queue]}
            self._declared.add(name)
        chain = self._chains.get(stage)
        if chain and "spider" in message:
            chain = [step | {"options": {"queue": routing.queue_of_spider(message["spider"])}} for step in chain]
        self._app.tasks[f"celeriac.{stage}"].apply_async(
            (message.get("ticket") or message["batch"],), chain=chain, producer=producer, **options
        )
