"""The private Redis: the system's own, on a socket that only its owner can open."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from ..settings.errors import Error
from .folder import DataFolder, Holder

_LONGEST_SOCKET = 100
_SOCKET = "redis.sock"


def find_server() -> str:
    if found := shutil.which("valkey-server") or shutil.which("redis-server"):
        return found
    command = "brew install valkey" if sys.platform == "darwin" else "sudo apt install redis-server"
    raise Error(f"celeriac needs valkey-server or redis-server on PATH. To install one, run: {command}")


def new_socket() -> str:
    """Not in the data folder, whose path may be too long for a socket's."""
    is_short = len(tempfile.gettempdir()) < _LONGEST_SOCKET - 30
    return str(Path(tempfile.mkdtemp(prefix="celeriac-", dir=None if is_short else "/tmp")) / _SOCKET)


def _ask(path: str, command: bytes) -> bytes:
    with suppress(OSError), socket.socket(socket.AF_UNIX) as link:
        link.connect(path)
        link.sendall(command + b"\r\n")
        return link.recv(8192)
    return b""


def clear_away(path: str) -> None:
    """Shuts down whatever Redis is still at a socket, and removes the socket."""
    _ask(path, b"SHUTDOWN")
    with suppress(OSError):
        Path(path).unlink(missing_ok=True)
        Path(path).parent.rmdir()


def _is_anothers(path: str, folder: DataFolder) -> bool:
    """A copy of a data folder names the socket of the original's Redis, which may well be running."""
    answer = _ask(path, b"CONFIG GET dir").split(b"\r\n")
    return answer[0] == b"*2" and Path(os.fsdecode(answer[4])) != folder.redis.resolve()


class Server:
    """The caller holds the folder's lock."""

    def __init__(self, folder: DataFolder, holder: Holder) -> None:
        self._folder = folder
        self._holder = holder
        self._process: subprocess.Popen[bytes] | None = None
        self._watcher: subprocess.Popen[bytes] | None = None
        # It was killed, and its Redis may not have ended yet.
        if (earlier := folder.holder()) and not _is_anothers(earlier.socket, folder):
            clear_away(earlier.socket)

    def start(self) -> None:
        log = self._folder.path / "redis.log"
        options = {
            "port": "0",
            "unixsocket": self._holder.socket,
            "unixsocketperm": "600",
            "appendonly": "yes",
            "auto-aof-rewrite-min-size": "128mb",
            "rdbcompression": "no",  # the bodies in it are compressed already
            "save": "",
            "loglevel": "warning",
        }
        with log.open("wb") as out:
            self._process = subprocess.Popen(
                [find_server(), *(word for name, value in options.items() for word in (f"--{name}", value))],
                cwd=self._folder.redis,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=out,
                # Ctrl-C must not reach it: the command still needs it, to end in order.
                process_group=None if self._holder.is_fleet else 0,
            )
        self._watch(self._process.pid)
        while not _ask(self._holder.socket, b"PING").startswith(b"+PONG"):
            if self._process.poll() is not None:
                said = log.read_text(errors="replace").strip().rpartition("\n")[2]
                raise Error(f"the private Redis did not start: {said} (see {log})")
            time.sleep(0.003)
        self._folder.announce(self._holder)

    def _watch(self, pid: int | None) -> None:
        """Leaves a shell to end the process `pid` when its input closes: that is, if this process is killed."""
        if self._watcher:
            with self._watcher:
                self._watcher.kill()
        self._watcher = None
        if pid:
            self._watcher = subprocess.Popen(
                ["/bin/sh", "-c", 'read -r _; kill "$0"', str(pid)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                process_group=0,
            )

    def has_died(self) -> bool:
        return self._process is not None and self._process.poll() is not None

    def stop(self) -> None:
        self._folder.announce(None)
        clear_away(self._holder.socket)
        if self._process:
            try:
                self._process.wait(10)
            except subprocess.TimeoutExpired:
                self._process.kill()
                self._process.wait()
        self._watch(None)
