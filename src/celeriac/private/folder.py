"""The data folder. One lock guards it, and whoever holds the lock runs the Redis that has its data open."""

import fcntl
import json
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ..settings.errors import BadInput, Error, NotFound

FORMAT = 2
_LOCK_WAIT = 15
_READER_WAIT = 3
_OWN_NAMES = frozenset({"redis", "redis.log", "fleet.log", "lock", "guests"})


def _from_format_1(folder: Path) -> None:
    """No file changes. The new number turns away a celeriac that would not see crawls of a newer format."""


_MIGRATIONS: dict[int, Callable[[Path], None]] = {1: _from_format_1}
"""The step from each format to the next. One that is killed half-way is run again, so each must be safe to repeat."""


class Holder(NamedTuple):
    socket: str
    is_fleet: bool
    """Otherwise it has only opened the saved data, and will close it in a moment."""

    @property
    def url(self) -> str:
        return f"unix://{self.socket}"


class DataFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().absolute()
        self.redis = self.path / "redis"
        self.log = self.path / "fleet.log"
        self._shown = path
        self._lock: int | None = None

    def create(self) -> None:
        try:
            # Cookies and logins are kept in it.
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not (stamp := self.path / "format").exists() or not stamp.stat().st_size:
                self._claim(stamp)
            self.check()
            self.redis.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            why = "it is a file" if isinstance(error, FileExistsError) else error.strerror
            raise BadInput(f"cannot keep data in {self._shown}: {why}") from None

    def _claim(self, stamp: Path) -> None:
        names = {each.name for each in self.path.iterdir()}
        if stamp.name not in names and (taken := sorted(names & _OWN_NAMES)):
            raise BadInput(f"cannot keep data in {self._shown}: it has a {taken[0]} of its own; give an empty folder")
        stamp.write_text(f"{FORMAT}\n")
        if not names:
            (self.path / ".gitignore").write_text("*\n")

    def check(self) -> int:
        """Returns the folder's format, if it is one that this celeriac can open."""
        try:
            stamp = (self.path / "format").read_text(errors="replace").strip()
        except OSError:
            raise NotFound(f"{self._shown} holds no crawls; give --data-dir, or --redis for a shared fleet") from None
        if not re.fullmatch(r"[1-9][0-9]{0,19}", stamp):
            raise BadInput(f"{self._shown} is no data folder of celeriac's; give another --data-dir")
        if int(stamp) > FORMAT:
            raise Error(f"{self._shown} was written by a newer celeriac (format {stamp}); upgrade this one to open it")
        return int(stamp)

    def migrate(self) -> None:
        """Brings the folder to the present format, before crawls are run or restored in it. The caller has the lock."""
        try:
            for old in range(self.check(), FORMAT):
                _MIGRATIONS[old](self.path)
                (draft := self.path / "format.new").write_text(f"{old + 1}\n")
                draft.replace(self.path / "format")
        except OSError as error:
            self.unlock()
            raise BadInput(f"cannot keep data in {self._shown}: {error.strerror}") from None

    def holder(self) -> Holder | None:
        """Returns the last holder of the lock, unless it left the data in order."""
        try:
            return Holder(*json.loads((self.path / "lock").read_text()))
        except (OSError, ValueError, TypeError):
            return None

    def lock(self, wait: float) -> Holder | None:
        """Takes the lock; or returns the fleet that holds it, having given that `wait` seconds to end."""
        descriptor, started = os.open(self.path / "lock", os.O_RDWR | os.O_CREAT, 0o600), time.monotonic()
        while True:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                holder, waited = self.holder(), time.monotonic() - started
                if waited > _LOCK_WAIT or (holder and holder.is_fleet and waited >= wait):
                    os.close(descriptor)
                    if holder and holder.is_fleet:
                        return holder
                    raise self.in_use() from None
                time.sleep(0.02)
            else:
                self._lock = descriptor
                return None

    def in_use(self) -> Error:
        return Error(f"another celeriac is using {self._shown}; wait for it, or give this one another --data-dir")

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Asks the running fleet to keep its Redis up a little longer, should it end meanwhile."""
        with (self.path / "guests").open("a") as readers:
            fcntl.flock(readers, fcntl.LOCK_SH)
            yield

    def wait_for_readers(self) -> None:
        deadline = time.monotonic() + _READER_WAIT
        with (self.path / "guests").open("a") as readers:
            while time.monotonic() < deadline:
                try:
                    fcntl.flock(readers, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    return
                except BlockingIOError:
                    time.sleep(0.02)

    def announce(self, holder: Holder | None) -> None:
        """Records who holds the lock. None says that the data is in order, and needs no recovery."""
        # In place, since a full disk might not give back the block of a file that had been emptied.
        with (self.path / "lock").open("r+") as lock:
            lock.write(json.dumps(holder) if holder else "")
            lock.truncate()

    def cannot_write(self, why: object) -> Error:
        return Error(f"cannot write to the data folder {self.path}: {why}. Make room, and run the same command again")

    def unlock(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None
