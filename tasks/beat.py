"""Celery's beat, and beside it the small worker that runs its tasks: they must not wait for a crawling slot."""

import os
import socket
import threading
import time
from logging import WARNING
from typing import Any

from celery.apps.worker import Worker
from celery.beat import Scheduler, SchedulingError, Service

from ..crawler.common.exceptions import log_error
from ..crawler.common.log import log
from ..crawler.control.timetable import start_due_crawls
from ..crawler.frontier.client import RedisClient
from ..settings.fleet import BeatOptions
from . import routing
from .app import App
from .logs import quiet_celery

_MIN_TICK_LIFE = 5
_SCHEDULES_INTERVAL = 0.5


def _every(task: str, interval: float) -> dict[str, Any]:
    return {task: {"task": task, "schedule": interval, "options": {"expires": max(interval, _MIN_TICK_LIFE)}}}


class _Scheduler(Scheduler):  # type: ignore[misc]
    def apply_entry(self, entry: Any, producer: Any = None) -> None:
        """While the broker is down, Celery's would log a traceback for each tick."""
        try:
            self.apply_async(entry, producer=producer, advance=False)
        except SchedulingError as error:
            log("tick-failed", WARNING, task=entry.name.removeprefix("celeriac."), error=error.__cause__ or error)


def _run_schedules(redis: RedisClient) -> None:
    """Starts crawls as they fall due. That takes only Redis, so it is no task and does not wait for the broker."""
    is_failing = False
    while True:
        try:
            start_due_crawls(redis)
            is_failing = False
        except Exception as error:
            if not is_failing:
                log_error("tick-failed", WARNING, error, task="schedules")
            is_failing = True
        time.sleep(_SCHEDULES_INTERVAL)


def run_beat(app: App, options: BeatOptions, **logging: Any) -> int:
    """Returns the exit status. `logging` may hold Celery's `loglevel` and `logfile`."""
    app.beat_options = options
    schedule, queues = _every("celeriac.autoscale", options.scale_interval), [routing.CONTROL]
    if options.checkpoints:
        app.controller.checkpoints.prepare()
        # A queue of its own, so that a second beat with no folder does not swallow the ticks.
        schedule |= _every("celeriac.checkpoint", options.checkpoint_interval)
        queues.append(routing.CHECKPOINT)
    app.conf.beat_schedule = schedule
    worker = Worker(
        app=app,
        hostname=f"beat-{os.getpid()}@{socket.gethostname()}",
        queues=queues,
        pool_cls="threads",
        concurrency=3,
        quiet=True,
        without_mingle=True,
        without_gossip=True,
        **logging,
    )
    quiet_celery(worker.loglevel)
    service = Service(app, max_interval=1, scheduler_cls=_Scheduler)
    threading.Thread(target=service.start, name="celeriac-beat", daemon=True).start()
    threading.Thread(target=_run_schedules, args=(app.redis,), name="celeriac-schedules", daemon=True).start()
    worker.start()
    return int(worker.exitcode or 0)
