"""The process that owns a private fleet. It restarts what dies, and ends it all when its own parent is gone."""

import gc
import logging
import os
import select
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from ..crawler.autoscale.load import allowed_cores, run_as_batch_job
from ..crawler.common.log import log
from ..crawler.frontier.client import RedisClient
from ..crawler.spider import Spider
from ..settings.errors import Error
from ..settings.fleet import MAX_SLOTS, MIN_SLOTS, BeatOptions, CheckpointOptions, FleetSettings, Launch
from .folder import DataFolder, Holder
from .processes import Child, exit_now
from .recovery import pause_all, recover
from .server import Server

READY = b"ready"
_MAX_WORKERS = 8
_BEAT_AFTER = 1.0
"""A crawl that is over by then has not paid for beat's start."""
_POLL = 0.2


def _worker_sizes(concurrency: int | None) -> list[dict[str, int]]:
    """Returns the size options of each worker. There is one for each core, since a worker's threads share one."""
    count = min(len(allowed_cores()), _MAX_WORKERS, concurrency or _MAX_WORKERS)
    if concurrency:
        return [{"concurrency": concurrency // count + (n < concurrency % count)} for n in range(count)]
    return [{"min_concurrency": max(2, MIN_SLOTS // count), "max_concurrency": MAX_SLOTS // count}] * count


def _detach() -> None:
    os.setsid()  # so that Ctrl-C reaches the command alone, which then drains the fleet
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGCHLD):
        signal.signal(number, signal.SIG_DFL)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # standard output is for data, whatever a spider prints
    sys.stdout = sys.stderr = sys.__stderr__
    run_as_batch_job()
    logging.getLogger().handlers.clear()
    logging.raiseExceptions = False  # on a full disk, each line for the log would put a traceback on the terminal


def _exit_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(2 * _POLL)
    exit_now(1)


class Supervisor:
    def __init__(self, folder: DataFolder, holder: Holder, launch: Launch, spiders: dict[str, type[Spider]]) -> None:
        self._folder = folder
        self._holder = holder
        self._launch = launch
        self._spiders = spiders
        self._parent = os.getpid()
        self._children: dict[Child, Callable[[], None]] = {}
        self._beat: Callable[[], None] | None = None
        self._logging = {"loglevel": "INFO", "logfile": str(folder.log).replace("%", "%%")}

    def run(self, link: socket.socket) -> None:
        """Sends READY or an error over `link`, and stops when anything comes back."""
        _detach()
        server, redis = Server(self._folder, self._holder), RedisClient(self._holder.url)
        try:
            settings = self._settings()
            server.start()
            redis.check_server()
            recover(redis)
            self._folder.log.write_bytes(b"")
            link.sendall(READY)
            self._supervise(link, server, settings)
        except (Error, OSError) as error:
            link.sendall(str(error).encode())
        finally:
            with suppress(Error):
                pause_all(redis)
            for child, work in self._children.items():
                # Beat has nothing to finish, and while it starts Celery would answer SIGTERM slowly and aloud.
                child.send(signal.SIGKILL if work is self._beat else signal.SIGTERM)
            for child in self._children:
                child.end_within(3)
            # If the disk is full, the holder stays on record, and the next command to open the folder recovers it.
            with suppress(Error, OSError):
                self._folder.announce(self._holder._replace(is_fleet=False))
                recover(redis)
                self._folder.announce(None)
            self._folder.wait_for_readers()
            server.stop()

    def _start(self, work: Callable[[], None]) -> None:
        supervisor = os.getpid()

        def watched() -> None:
            threading.Thread(target=_exit_with_parent, args=(supervisor,), daemon=True).start()
            work()

        self._children[Child(watched)] = work

    def _settings(self) -> FleetSettings:
        broker = self._launch.broker
        limits = FleetSettings.from_environment().model_dump(include={"max_queues", "redis_maxmemory"})
        settings = FleetSettings.check({"redis_url": self._holder.url, "broker_url": broker, **limits})
        if broker:
            from .members import check_broker

            check_broker(settings)
        return settings

    def _supervise(self, link: socket.socket, server: Server, settings: FleetSettings) -> None:
        from .members import run_private_beat, run_private_worker

        launch = self._launch
        # The collector would otherwise go over all that was imported, again and again, and unshare its pages.
        gc.freeze()
        for n, sizes in enumerate(_worker_sizes(launch.concurrency), 1):
            options: dict[str, Any] = {"hostname": f"worker{n}@private", **sizes, **self._logging}
            self._start(partial(run_private_worker, settings, self._spiders, options))
        beat = BeatOptions(**launch.model_dump(include={*CheckpointOptions.model_fields}, exclude_unset=True))
        beat_at = time.monotonic() + (_BEAT_AFTER if launch.checkpoints or not launch.concurrency else float("inf"))
        while not select.select([link], [], [], _POLL)[0] and os.getppid() == self._parent:
            if time.monotonic() >= beat_at:
                beat_at = float("inf")
                self._beat = partial(run_private_beat, settings, beat, self._logging)
                self._start(self._beat)
            for child in [child for child in self._children if child.has_ended()]:
                log("process-restarted", logging.WARNING, pid=child.pid)
                self._start(self._children.pop(child))
            if server.has_died():
                server.start()
