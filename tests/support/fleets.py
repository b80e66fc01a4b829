"""The product as users run it: the installed command, and a shared fleet on a Redis of its own."""

import contextlib
import itertools
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import redis

import celeriac
from tests.support.databases import Server, program

BIN = Path(sys.executable).parent
PATIENCE = 90
"""Seconds that any one wait may take. It is long because tests run side by side, and says nothing of speed."""


def until(condition, what="the condition", timeout=PATIENCE):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(0.03)
    return value


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


class Redis(Server):
    """`options` are the server's own, such as `appendonly="yes"`."""

    def __init__(self, **options):
        super().__init__()
        self.options = {"bind": "127.0.0.1", "port": self.port, "save": "", "dir": self.folder} | options
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url)

    def is_ready(self):
        """It listens before it has loaded its file. A demand for a password will do as an answer."""
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port), PATIENCE) as link:
            link.sendall(b"PING\r\n")
            return link.recv(100).startswith((b"+PONG", b"-NOAUTH"))
        return False

    def command(self):
        words = [word for name, value in self.options.items() for word in (f"--{name.replace('_', '-')}", str(value))]
        return [shutil.which("valkey-server") or program("redis-server", "redis-server"), *words]


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def records(self):
        return json_lines(self.out)

    @property
    def titles(self):
        return sorted(record["title"] for record in self.records)


class Process:
    """A command in the background, in a process group of its own. `log` is all that it has printed."""

    def __init__(self, command, folder, env, log):
        self._log = log
        with log.open("wb") as out:
            self.popen = subprocess.Popen(
                command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=out, start_new_session=True
            )
        self.pid = self.popen.pid

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    def family(self):
        with contextlib.suppress(psutil.Error):
            parent = psutil.Process(self.pid)
            return [parent, *parent.children(recursive=True)]
        return []

    def send(self, number):
        """To its process group, as a terminal would."""
        os.killpg(self.pid, number)

    def wait(self):
        return self.popen.wait(PATIENCE)

    def kill(self):
        """`kill -9` of it and of all that it has started."""
        for member in self.family() if self.popen.poll() is None else ():
            with contextlib.suppress(psutil.Error):
                member.send_signal(signal.SIGKILL)
        self.popen.wait()


class Shell:
    """Runs commands in an empty folder."""

    def __init__(self, folder):
        self.folder = folder
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("CELERIAC", "CELERY"))}
        self.env["PATH"] = f"{BIN}{os.pathsep}{self.env['PATH']}"
        self._processes = []

    def write(self, name, text):
        (path := self.folder / name).write_text(text)
        return path

    def run(self, *args, status=0, stdin="", command="celeriac", timeout=PATIENCE):
        """With `status=None`, any exit status will do."""
        done = subprocess.run(
            [command, *map(str, args)],
            cwd=self.folder,
            env=self.env,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert status in (None, done.returncode), f"exit status {done.returncode}:\n{done.stderr}"
        return Ran(done.returncode, done.stdout, done.stderr)

    def start(self, *args, command="celeriac"):
        log = self.folder / f"process-{len(self._processes)}.log"
        self._processes.append(Process([command, *map(str, args)], self.folder, self.env, log))
        return self._processes[-1]

    def crawl(self, *args, **kwargs):
        """With no delay, unless `args` give one."""
        return self.run("crawl", "--delay", 0, *args, **kwargs)

    def ask(self, *args):
        """What a command prints with --json, as a list."""
        return self.run(*args, "--json").records

    def close(self):
        for process in self._processes:
            process.kill()


class Fleet:
    """A Redis, the workers that a test starts on it, and a client. The shell's commands talk to it."""

    def __init__(self, shell, server):
        self.shell = shell
        self.redis = server
        self.client = celeriac.connect(server.url)
        self._numbers = itertools.count(1)
        shell.env["CELERIAC_REDIS_URL"] = server.url

    def worker(self, *args):
        """Returns once it has joined. It has 4 slots, unless `args` size it."""
        name = f"w{next(self._numbers)}@test"
        size = () if any("concurrency" in str(word) for word in args) else ("--concurrency", 4)
        process = self.shell.start("worker", "--hostname", name, *size, *args)

        def has_joined():
            assert process.popen.poll() is None, process.log
            return name in [worker.name for worker in self.client.fleet().workers]

        until(has_joined, f"{name} to join")
        return process

    def crawl(self, seeds=(), **options):
        """Starts a crawl that may reach loopback, with no delay unless one is given."""
        return self.client.crawl(seeds, **{"delay": 0, "allow_network": ["127.0.0.0/8"], **options})

    def finish(self, crawl):
        """Waits for the crawl to stop, and returns its items."""
        crawl.wait(PATIENCE)
        return list(crawl.items())


@contextlib.contextmanager
def new_fleet(folder, **redis_options):
    """A shared fleet with no worker yet."""
    with Redis(**redis_options) as server, contextlib.closing(Shell(folder)) as shell:
        fleet = Fleet(shell, server)
        with contextlib.closing(fleet.client):
            yield fleet
