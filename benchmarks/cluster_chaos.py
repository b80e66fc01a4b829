"""Kills a cluster fleet's processes, primaries too, and counts what was lost, repeated or impolite."""

import random
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from redis import RedisError

import celeriac
from benchmarks.bench import CELERIAC, Bench, Row, Setup, new_bench, until, urls_in
from benchmarks.web import Shape, Web, serving

_SEED = 1
_DOMAINS, _DELAY = 120, 0.5
_KILLS, _PAGES_FOR_A_KILL = 1000, 18
_WEIGHTS = {"worker": 9, "command": 4, "beat": 3, "broker": 3, "primary": 8}
"""A primary is killed only when the cluster has got over the last one."""


class _Cluster:
    """Kills one primary at a time, after cutting its replica off, and starts it again once that has taken over."""

    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        lax = "--cluster-replica-validity-factor", 0, "--repl-ping-replica-period", 1
        self.url, self._nodes = bench.cluster(3, 1, *lax)
        self.broker, *self._processes = bench.processes[:7]
        self._dead: int | None = None

    def _links(self) -> list[str]:
        live = (node for number, node in enumerate(self._nodes) if number != self._dead)
        return [node.info("replication").get("master_link_status", "primary") for node in live]

    def is_whole(self) -> bool:
        with suppress(RedisError):
            if self._dead is not None and self._links().count("primary") == 3:
                self._processes[self._dead] = self._bench.start(*self._processes[self._dead].args)
                self._dead = None
            are_ok = (node.execute_command("CLUSTER INFO")["cluster_state"] == "ok" for node in self._nodes)
            return self._dead is None and self._links().count("up") == 3 and all(are_ok) and self._agree()
        return False

    def _agree(self) -> bool:
        """Tells whether every node knows of every replica, which a vote for one needs."""
        views = (node.execute_command("CLUSTER NODES").values() for node in self._nodes)
        return all(
            sorted(each["flags"].removeprefix("myself,") for each in view) == ["master"] * 3 + ["slave"] * 3
            for view in views
        )

    def kill_primary(self, rng: random.Random) -> None:
        self._dead = rng.choice([number for number, link in enumerate(self._links()) if link == "primary"])
        self._nodes[self._dead].execute_command("ACL SETUSER default -psync -sync")
        self._nodes[self._dead].client_kill_filter(_type="slave")
        time.sleep(rng.uniform(0, 1.5))
        self._processes[self._dead].kill()
        self._processes[self._dead].wait()


def _kill(bench: Bench, process: subprocess.Popen[bytes]) -> subprocess.Popen[bytes]:
    process.kill()
    process.wait()
    return bench.start(*process.args)


def _run(bench: Bench, web: Web, kills: int) -> Counter[str]:
    """Returns how often each kind of process was killed."""
    rng, killed, cluster = random.Random(_SEED), Counter[str](), _Cluster(bench)
    crawl = "--name", "chaos", "--seeds", bench.seed_file(web.seeds), "--delay", _DELAY, "-o", "out.jsonl"
    running = {
        "worker": [bench.start(CELERIAC, "worker", "--min-concurrency", 8) for _ in range(3)],
        "beat": [bench.start(CELERIAC, "beat", "--checkpoints", "checkpoints", "--checkpoint-interval", 10)],
        "command": [
            bench.start(CELERIAC, "crawl", *crawl, "--persistent", "--scope", "any", "--allow-network", "127.0.0.0/8")
        ],
        "broker": [cluster.broker],
    }
    until(lambda: web.pages_served() > _DOMAINS and cluster.is_whole())
    while killed.total() < kills:
        time.sleep(rng.uniform(0, 1.2))
        kind, is_whole = rng.choices(list(_WEIGHTS), list(_WEIGHTS.values()))[0], cluster.is_whole()
        if kind != "primary":
            place = rng.randrange(len(running[kind]))
            running[kind][place] = _kill(bench, running[kind][place])
            killed[kind] += 1
        elif is_whole and killed.total() >= 25 * killed[kind]:
            cluster.kill_primary(rng)
            killed[kind] += 1
    until(cluster.is_whole)
    print(f"{web.pages_served():,} pages were served before the last kill", file=sys.stderr)
    command = _kill(bench, running["command"][0])
    with celeriac.connect(cluster.url) as client:
        until(lambda: client.get("chaos").status().state == "idle", 900, 1)
        # A command that is still starting would resume the crawl, so it is stopped until the command has ended.
        while command.poll() is None:
            if (chaos := client.get("chaos")).status().state == "idle":
                chaos.stop()
            time.sleep(1)
    return killed


def cluster_chaos(setup: Setup) -> Iterator[Row]:
    kills = setup.scaled(_KILLS)
    shape = Shape(_DOMAINS, kills * _PAGES_FOR_A_KILL // _DOMAINS, latency=0.02, children=3, abroad=True)
    pages = shape.domains * shape.pages
    with serving(shape) as web, new_bench() as bench:
        killed = _run(bench, web, kills)
        stored, traffic = urls_in(bench.folder / "out.jsonl"), web.traffic()
    lost, twice = pages - len(set(stored)), len(stored) - len(set(stored))
    early = [gap for gap in traffic.gaps() if gap < _DELAY]
    kinds = ", ".join(f"{name} {n}" for name, n in killed.most_common())
    yield Row(
        f"{pages:,} pages on a cluster, {killed.total():,} kills ({kinds})",
        f"{lost} pages lost, {twice} stored twice, {len(early)} requests inside a delay; "
        f"{traffic.pages - pages:,} fetched again",
    )
    if lost or twice or early:
        sys.exit(f"a promise was broken; the shortest gap was {min(traffic.gaps()):.4f} s")
