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
_SERVER_NAMES = ("valkey-server", "redis-server")


def find_servers() -> list[str]:
    """Returns every Valkey and Redis server on PATH, in the order in which to try them."""
    found = (shutil.which(name, path=folder) for name in _SERVER_NAMES for folder in os.get_exec_path())
    if servers := {os.path.realpath(path): path for path in found if path}:
        return list(servers.values())
    command = "brew install valkey" if sys.platform == "darwin" else "sudo apt install redis-server"
    raise Error(f"celeriac needs valkey-server or redis-server on PATH. To install one, run: {command}")


def new_socket() -> str:
    """Returns a path for a socket. It is not in the data folder, whose path may be too long for one."""
    is_short = len(tempfile.gettempdir()) < _LONGEST_SOCKET - 30
    return str(Path(tempfile.mkdtemp(prefix="celeriac-", dir=None if is_short else "/tmp")) / _SOCKET)


def _ask(path: str, command: bytes) -> bytes:
    with suppress(OSError), socket.socket(socket.AF_UNIX) as link:
        link.connect(path)
        link.sendall(command + b"\r\n")
        return link.recv(8192)
    return b""


def shut_down_at(path: str) -> None:
    """Shuts down whatever Redis is still at a socket, and removes the socket."""
    _ask(path, b"SHUTDOWN")
    with suppress(OSError):
        Path(path).unlink(missing_ok=True)
        Path(path).parent.rmdir()


def _serves_other_folder(path: str, folder: DataFolder) -> bool:
    """A copy of a data folder names the socket of the original's Redis, which may well be running."""
    answer = _ask(path, b"CONFIG GET dir").split(b"\r\n")
    return answer[0] == b"*2" and Path(os.fsdecode(answer[4])) != folder.redis.resolve()


class Server:
    """The Redis process that has a data folder open. The caller must hold the folder's lock."""

    def __init__(self, folder: DataFolder, holder: Holder) -> None:
        self._folder = folder
        self._holder = holder
        self._process: subprocess.Popen[bytes] | None = None
        self._watcher: subprocess.Popen[bytes] | None = None
        # The last holder was killed, and its Redis may not have ended yet.
        if (earlier := folder.holder()) and not _serves_other_folder(earlier.socket, folder):
            shut_down_at(earlier.socket)

    def start(self) -> None:
        """Uses the first server that can read the folder: none reads the snapshots of a newer one, or of its fork."""
        log = self._folder.path / "redis.log"
        if not any(self._launch(program, log) for program in find_servers()):
            said = log.read_text(errors="replace").strip()
            is_foreign = "RDB format version" in said or "Wrong signature" in said or "Unknown command" in said
            why = "another version of Redis or Valkey wrote its data; put that one on PATH" if is_foreign else None
            last_line = said.rpartition("\n")[2]
            raise Error(f"the private Redis did not start: {why or last_line} (see {log})")
        self._folder.announce(self._holder)

    def _launch(self, program: str, log: Path) -> bool:
        """Returns whether the server came up."""
        options = {
            "port": "0",
            "unixsocket": self._holder.socket,
            "unixsocketperm": "600",
            "appendonly": "yes",
            "auto-aof-rewrite-min-size": "128mb",
            "aof-use-rdb-preamble": "no",  # plain commands, which any server reads
            "save": "",
            "loglevel": "warning",
        }
        with log.open("wb") as out:
            self._process = subprocess.Popen(
                [program, *(word for name, value in options.items() for word in (f"--{name}", value))],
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
                return False
            time.sleep(0.003)
        return True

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
        shut_down_at(self._holder.socket)
        if self._process:
            try:
                self._process.wait(10)
            except subprocess.TimeoutExpired:
                self._process.kill()
                self._process.wait()
        self._watch(None)
