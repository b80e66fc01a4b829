"""Starts a private fleet, or opens a data folder without one."""

import os
import signal
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path

from ..crawler.control.catalogue import records
from ..crawler.frontier.client import RedisClient
from ..crawler.spider import Spider
from ..settings.errors import Error, Unavailable
from ..settings.fleet import Launch
from .folder import DataFolder, Holder
from .processes import Child
from .recovery import pause_all, recover
from .server import Server, find_servers, new_socket, shut_down_at
from .supervisor import READY, Supervisor

DRAIN_SECONDS = 10
_PATIENCE = 10
_WAIT_FOR_LAST_FLEET = 3


class PrivateFleet:
    def __init__(self, folder: DataFolder, redis: RedisClient, supervisor: Child) -> None:
        self.folder = folder
        self.redis = redis
        self._supervisor = supervisor

    def check(self) -> None:
        if self._supervisor.has_ended():
            raise Error(f"the private fleet has died; see {self.folder.log}. The same command resumes the crawl")
        if trouble := self.redis.disk_trouble():
            self.redis.patience = 0
            raise self.folder.cannot_write(trouble)

    def drain(self, on_delay: Callable[[], None] | None = None) -> None:
        """Pauses every crawl, and gives what is in progress a while to be stored. Calls `on_delay` if slow."""
        pause_all(self.redis)
        started = time.monotonic()
        while (waited := time.monotonic() - started) < DRAIN_SECONDS and _is_busy(self.redis):
            if on_delay and waited > 1:
                on_delay()
                on_delay = None
            time.sleep(0.02)


def _is_busy(redis: RedisClient) -> bool:
    return any(record["batches"] and not record.get("error") for _, record in records(redis))


@contextmanager
def private_fleet(path: Path, launch: Launch, spiders: dict[str, type[Spider]]) -> Iterator[PrivateFleet]:
    find_servers()
    folder = DataFolder(path)
    folder.create()
    if folder.lock(_WAIT_FOR_LAST_FLEET):
        raise folder.in_use()
    folder.migrate()
    holder, (link, far_end) = Holder(new_socket(), is_fleet=True), socket.socketpair()
    supervisor, redis = Supervisor(folder, holder, launch, spiders), RedisClient(holder.url, _PATIENCE)
    child = Child(lambda: supervisor.run(far_end))
    far_end.close()
    try:
        if (answer := link.recv(4096)) != READY:
            raise Error(answer.decode(errors="replace") or "the private fleet did not start")
        yield PrivateFleet(folder, redis, child)
    finally:
        redis.close()
        with link, suppress(OSError):
            link.sendall(b"stop")
        was_dead = child.has_ended()
        child.end_within(30)
        shut_down_at(holder.socket)
        # Whatever a spider or a browser has left in the fleet's process group.
        with suppress(OSError):
            os.killpg(child.pid, signal.SIGTERM if was_dead else signal.SIGKILL)
        folder.unlock()


@contextmanager
def saved_data(path: Path, create: bool, brief: bool) -> Iterator[tuple[RedisClient, bool]]:
    """Yields the running private fleet's Redis and True, or else a Redis that is started for the block and False."""
    folder = DataFolder(path)
    folder.create() if create else folder.check()
    if running := folder.lock(0):
        with folder.reading() if brief else nullcontext(), closing(RedisClient(running.url)) as redis:
            yield redis, True
        return
    if create:
        folder.migrate()
    needs_recovery, holder = bool(folder.holder()), Holder(new_socket(), is_fleet=False)
    server, redis = Server(folder, holder), RedisClient(holder.url)
    try:
        try:
            server.start()
            if needs_recovery:
                recover(redis)
        except (OSError, Unavailable) as error:
            raise folder.cannot_write(redis.disk_trouble() or getattr(error, "strerror", error)) from None
        needs_recovery = False
        yield redis, False
    finally:
        redis.close()
        if not needs_recovery:
            folder.announce(None)
        server.stop()
        folder.unlock()
