"""The crawling worker, whether `celeriac worker` or `celery -A celeriac worker` starts it."""

import logging
import os
import secrets
from collections.abc import Sequence
from typing import Any

import kombu
from celery import bootsteps, current_app
from celery import signals as celery_signals
from celery.apps.worker import Worker
from celery.concurrency import get_implementation
from celery.utils.nodenames import default_nodename, gethostname, host_format
from celery.utils.text import str_to_list
from celery.worker.control import control_command, nok, ok

from ..crawler import signals
from ..crawler.autoscale.load import Limits, run_as_batch_job
from ..crawler.common.log import log
from ..crawler.spiders.discovery import SpiderRef, registry
from ..crawler.urls.domains import domain_of
from ..crawler.worker.engine import SharedFlag
from ..crawler.worker.webhooks import WebhookSender
from ..settings.errors import BadInput, Unavailable
from ..settings.fleet import WorkerOptions
from . import routing
from .control import RESIZE
from .dispatcher import Dispatcher
from .heartbeat import Heartbeat
from .logs import quiet_celery
from .pool import HubWaker, ResizableThreads, shorten_waits
from .worker_flags import has_default_value, ignored_options, restart_command

_PROCESSES_PER_CORE = 4


@control_command(name=RESIZE, args=[("slots", int)], signature="SLOTS")  # type: ignore[untyped-decorator]
def _resize(state: Any, slots: int, worker_id: str | None = None) -> Any:
    """Sets the size of a celeriac worker's pool. `worker_id` picks one of several workers that share a name."""
    # A size and not a step, so that a command which arrives twice, or late, does no harm.
    consumer = state.consumer
    if worker_id not in (None, consumer.controller.worker_id):
        return nok("that is another worker of this name")
    before = consumer.pool.num_processes
    try:
        consumer.pool.grow(slots - before) if slots > before else consumer.pool.shrink(before - slots)
    except ValueError as error:  # the prefork pool cannot shrink while its processes are busy
        return nok(str(error))
    finally:
        consumer.follow_pool_size(before)
    return ok(f"pool resized to {slots}")


class DispatcherStep(bootsteps.StartStopStep):  # type: ignore[misc]
    """Runs the dispatcher as part of the consumer, so that a worker which has lost its broker sends no heartbeat."""

    requires = ("celery.worker.consumer.tasks:Tasks",)
    obj: Dispatcher | None = None

    def __init__(self, consumer: Any, **options: Any) -> None:
        super().__init__(consumer, **options)
        self._waker = HubWaker(consumer.hub) if consumer.hub and kombu.VERSION < (5, 7) else None

    def start(self, consumer: Any) -> None:
        if self._waker:
            self._waker.listen()
        if consumer.pool.is_green:
            shorten_waits(consumer.connection)
        self.obj = Dispatcher(consumer, Heartbeat(consumer.controller))
        self.obj.start()

    def stop(self, consumer: Any) -> None:
        dispatcher, self.obj = self.obj, None
        if dispatcher:
            dispatcher.stop()

    shutdown = stop


def _pinned_domains(queues: list[str]) -> list[str]:
    """Checks the names given to -Q, and returns the domains that they pin to this worker."""
    pins = [domain for name in queues if (domain := routing.domain_of_queue(name))]
    for name in queues:
        if name not in (routing.FETCH, routing.PARSE, routing.STORE) and not routing.domain_of_queue(name):
            raise BadInput(
                f"there is no queue {name!r}; to pin a domain, use -Q {routing.queue_of_domain('example.org')}"
            )
    for host in pins:
        if domain_of(host) != host:
            raise BadInput(f"a queue is for a whole domain, so use -Q {routing.queue_of_domain(domain_of(host))}")
    return pins


def _resizable(pool: type) -> type:
    """Returns our own form of one of Celery's pools, if there is one."""
    if pool.__module__ == "celery.concurrency.gevent":
        from .gevent_pool import ResizableGreenlets

        return ResizableGreenlets
    return ResizableThreads if pool.__module__ == "celery.concurrency.thread" else pool


class CrawlWorker(Worker):  # type: ignore[misc]
    def __init__(self, *, spiders: Sequence[SpiderRef] = (), queues: Any = None, pool_cls: Any = None, **options: Any):
        app = self.app
        run_as_batch_job()
        self._check_redis()
        app.spiders.update(registry([*app.settings.spiders, *spiders]))
        # Celery makes a worker's app the current one. A spider that sends the host's tasks needs the host's.
        self._host = current_app._get_current_object()
        names = list(str_to_list(queues) or [routing.FETCH])
        app.pins, self.general = _pinned_domains(names), routing.FETCH in names
        of_spiders = list(map(routing.queue_of_spider, app.spiders))
        for name in (*names, *of_spiders):
            app.amqp.queues.add(routing.queue(name))
        names += of_spiders if self.general else []
        asked = options.pop("pool", None) or pool_cls
        pool = get_implementation(asked if asked and not has_default_value("pool") else "threads")
        pool_name = pool.__module__.rpartition(".")[2]
        self.has_processes = pool_name == "prefork"
        self.bounds = self._bounds(pool_name, options)
        self.worker_id = secrets.token_hex(4)
        self._webhooks = WebhookSender(app.redis)
        app.draining, app.restart_commands = SharedFlag(), {os.getpid(): restart_command()}
        if options.get("autoscale") or options.get("beat"):
            raise BadInput(
                "in place of --autoscale and --beat, use --min-concurrency, --max-concurrency and celeriac beat"
            )
        if options.get("hostname") in (None, host_format(default_nodename(None))):
            # Celery's default is the same for all of a machine's workers, which Flower would show as one.
            options["hostname"] = f"celeriac-{os.getpid()}@{gethostname()}"
        app.steps["consumer"].add(DispatcherStep)
        # There are no revoked tasks to hear of, and asking the others for them would cost a second.
        options |= {"without_mingle": True, "without_gossip": True}
        super().__init__(queues=[*names, routing.PARSE, routing.STORE], pool_cls=_resizable(pool), **options)
        quiet_celery(self.loglevel)
        for option, reason in ignored_options(options, pool_name).items():
            log("option-ignored", logging.WARNING, option=option, reason=f"it has no effect: {reason}")
        self._restore_host()
        celery_signals.worker_process_init.connect(self._restore_host)
        celery_signals.worker_process_shutdown.connect(self._shut_down_engine)
        celery_signals.worker_shutting_down.connect(self._drain)

    def _check_redis(self) -> None:
        try:
            self.app.redis.check_server()
        except Unavailable as error:
            log("redis-unavailable", logging.WARNING, error=error)

    def _bounds(self, pool: str, options: dict[str, Any]) -> tuple[int, int] | None:
        """Returns the fewest and the most slots, or None for a fixed size. Puts the starting size in `options`."""
        names = ("concurrency", "min_concurrency", "max_concurrency")
        cores = Limits().cores()
        if options.get("concurrency") == "auto":
            options["concurrency"] = cores
        sizes = WorkerOptions.check({name: options[name] for name in names if options.get(name)})
        if pool == "solo":
            options["concurrency"] = 1
        if options.get("concurrency"):
            return None
        bounds = sizes.bounds(cores, cores * _PROCESSES_PER_CORE) if self.has_processes else sizes.bounds()
        options["concurrency"] = bounds[0]
        return bounds

    @property
    def slots(self) -> int:
        return int(self.pool.num_processes)

    def _restore_host(self, **_: Any) -> None:
        self._host.set_current()
        self._host.set_default()

    def _drain(self, **_: Any) -> None:
        self.app.draining.set()

    def _shut_down_engine(self, **_: Any) -> None:
        self.app.engine.shut_down()

    def on_consumer_ready(self, consumer: Any) -> None:
        super().on_consumer_ready(consumer)
        if not consumer.restart_count:
            self._webhooks.start()
            log("worker-started", worker=self.hostname, slots=self.slots, spiders=",".join(self.app.spiders) or None)
            signals.engine_started.emit(self.hostname)

    def on_stopped(self) -> None:
        super().on_stopped()
        self.end()

    def end(self) -> None:
        self._webhooks.stop()
        self._shut_down_engine()
        log("worker-stopped", worker=self.hostname)
        signals.engine_stopped.emit(self.hostname)
