"""What every measurement stands on: a scratch folder, processes that end with it, and a row of results."""

import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from redis import Redis

CELERIAC = Path(sys.executable).with_name("celeriac")


@dataclass(frozen=True)
class Setup:
    peers: Path
    """A Python that has the other crawlers."""
    release: Path
    """The `celeriac` command of the release that costs are compared with."""
    runs: int
    scale: float
    plot: Path | None

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def medians(self, measure: Callable[[], tuple[float, ...]]) -> list[float]:
        return [statistics.median(column) for column in zip(*(measure() for _ in range(self.runs)), strict=True)]


class Row(NamedTuple):
    work: str
    measured: str


def free_port(host: str = "127.0.0.1") -> int:
    with socket.create_server((host, 0)) as probe:
        return probe.getsockname()[1]


def until(condition: Callable[[], object], seconds: float = 60, pause: float = 0.05) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"still waiting after {seconds} s")
        time.sleep(pause)


def is_listening(host: str, port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


def cpu_of(server: Redis) -> float:
    """The seconds that it has used so far."""
    cpu = server.info("cpu")
    return cpu["used_cpu_sys"] + cpu["used_cpu_user"]


def urls_in(path: Path) -> list[str]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line)["url"].partition("#")[0].rstrip("/") for line in lines]


class Bench:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.log = folder / "log"
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("CELERIAC")}
        self.processes: list[subprocess.Popen[bytes]] = []

    def start(self, *command: object) -> subprocess.Popen[bytes]:
        with self.log.open("ab") as log:
            words = list(map(str, command))
            self.processes.append(subprocess.Popen(words, cwd=self.folder, env=self.env, stdout=log, stderr=log))
        return self.processes[-1]

    def time(self, *command: object, statuses: tuple[int, ...] = (0,)) -> float:
        """The seconds from start to exit."""
        started = time.perf_counter()
        if (status := self.start(*command).wait()) not in statuses:
            sys.exit(f"{self.log.read_text()[-3000:]}\n{command[0]} exited with {status}")
        return time.perf_counter() - started

    def redis(self, *options: object) -> tuple[str, Redis]:
        """Starts one, and points the commands that follow at it."""
        port, server = free_port(), shutil.which("valkey-server") or "redis-server"
        self.start(server, "--bind", "127.0.0.1", "--port", port, "--save", "", *options)
        until(lambda: is_listening("127.0.0.1", port))
        self.env["CELERIAC_REDIS_URL"] = url = f"redis://127.0.0.1:{port}"
        return url, Redis.from_url(url)

    def cluster(self, primaries: int, replicas: int = 0, *options: object) -> tuple[str, list[Redis]]:
        """Starts a cluster, and a broker for it, and points the commands that follow at them. Primaries come first."""
        self.env["CELERIAC_BROKER_URL"] = self.redis()[0]
        nodes = []
        for n in range(primaries * (1 + replicas)):
            (folder := self.folder / f"node-{n}").mkdir()
            own = "--dir", folder, "--cluster-port", free_port(), "--repl-diskless-sync-delay", 0
            nodes.append(self.redis("--cluster-enabled", "yes", "--cluster-node-timeout", 2000, *own, *options))
        addresses, servers = [url.removeprefix("redis://") for url, _ in nodes], [server for _, server in nodes]
        if len(nodes) == 1:
            servers[0].execute_command("CLUSTER ADDSLOTSRANGE", 0, 16383)
        else:
            self.time("redis-cli", "--cluster", "create", *addresses, "--cluster-replicas", replicas, "--cluster-yes")
        until(lambda: all(server.execute_command("CLUSTER INFO")["cluster_state"] == "ok" for server in servers))
        self.env["CELERIAC_REDIS_URL"] = url = f"redis+cluster://{','.join(addresses)}"
        return url, servers

    def seed_file(self, seeds: list[str]) -> Path:
        (path := self.folder / "seeds.txt").write_text("\n".join(seeds))
        return path


@contextmanager
def new_bench() -> Iterator[Bench]:
    with tempfile.TemporaryDirectory(prefix="celeriac-bench-") as folder:
        bench = Bench(Path(folder))
        try:
            yield bench
        finally:
            for process in reversed(bench.processes):
                process.kill()
                process.wait()
