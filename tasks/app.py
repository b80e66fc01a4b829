"""The Celery app. It is never the current one in a host application, and it shares no task with that one's."""

import os
import threading
from functools import cached_property
from typing import Any

from celery import Celery

from ..crawler.frontier.client import RedisClient
from ..crawler.spider import Spider
from ..crawler.worker.engine import Engine, SharedFlag
from ..crawler.worker.replacement import Replacement
from ..settings.celery_config import celery_config
from ..settings.fleet import BeatOptions, FleetSettings
from . import routing
from .control import Controller
from .notify import Notifier
from .tasks import ROUTES, register_tasks
from .transport import BrokerConnection
from .worker_flags import worker_flags

_PATIENCE = 30
_CONNECTIONS_FOR_SLOTS = 12
"""A slot holds a connection for one command at a time, so these few serve any number of slots."""


class App(Celery):  # type: ignore[misc]
    """celeriac's Celery app. Without `settings`, it reads them from the environment when they are first needed."""

    def __init__(self, settings: FleetSettings | None = None) -> None:
        super().__init__(
            "celeriac", set_as_current=False, fixups=[], backend="disabled", log="celeriac.tasks.logs:GuestLogging"
        )
        self._settings = settings
        self._engines: dict[int, Engine] = {}
        self._engine_lock = threading.Lock()
        self.spiders: dict[str, type[Spider]] = {}
        self.pins: list[str] = []
        self.draining = SharedFlag()
        self.restart_commands: dict[int, list[str]] = {}
        """The command that starts this worker again, under the id of the process that it started."""
        self.beat_options = BeatOptions.model_construct()
        self.add_defaults(self._defaults)
        # Celery would bind each queue to an exchange that is named after the default queue.
        self.amqp.default_exchange = routing.EXCHANGE
        self.amqp.Connection = BrokerConnection
        self.user_options["worker"].update(worker_flags())
        register_tasks(self)

    @property
    def settings(self) -> FleetSettings:
        return self._settings or FleetSettings.from_environment()

    def _defaults(self) -> dict[str, Any]:
        names = (routing.FETCH, routing.PARSE, routing.STORE, routing.CONTROL, routing.CHECKPOINT)
        ours = {
            "task_queues": list(map(routing.queue, names)),
            "task_default_queue": routing.STORE,
            "task_routes": ROUTES,
            "worker_consumer": "celeriac.tasks.consumer:ReconnectingConsumer",
        }
        # `celery -A celeriac worker --help` reads the configuration too, and needs no Redis.
        return ours | (celery_config(self.settings) if self.settings.redis_url else {})

    @cached_property
    def redis(self) -> RedisClient:
        return RedisClient(self.settings.redis)

    @cached_property
    def controller(self) -> Controller:
        return Controller(self, self.redis, self.beat_options)

    @property
    def engine(self) -> Engine:
        """The engine of this process. The prefork pool's children inherit the app but none of its threads."""
        pid = os.getpid()
        if pid not in self._engines:
            with self._engine_lock:
                if pid not in self._engines:
                    redis = RedisClient(self.settings.redis, _PATIENCE, _CONNECTIONS_FOR_SLOTS)
                    notify, replacement = Notifier(self.settings).send, Replacement(self.restart_commands.get(pid, []))
                    self._engines[pid] = Engine(redis, self.spiders, notify, self.draining, replacement)
        return self._engines[pid]

    @cached_property
    def Worker(self) -> Any:
        return self.subclass_with_self("celeriac.tasks.worker:CrawlWorker")
