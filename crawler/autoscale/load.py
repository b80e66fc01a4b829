"""How busy the machine is, or the container or service if it has limits."""

import math
import os
import time
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil


def _read(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


class _ControlGroup:
    """A control group. Version 2 keeps its files in one folder, version 1 in one for each controller."""

    def __init__(self, mount: Path, name: PurePosixPath) -> None:
        self._mount = mount
        self._name = name.relative_to("/")

    def _words(self, file: str, controller: str = "") -> list[str]:
        return _read(self._mount / controller / self._name / file)

    def cores(self) -> float:
        limit = self._words("cpu.max") or [
            word for file in ("cpu.cfs_quota_us", "cpu.cfs_period_us") for word in self._words(file, "cpu")
        ]
        return int(limit[0]) / int(limit[1]) if len(limit) == 2 and limit[0].isdigit() else math.inf

    def cpu_seconds(self) -> float:
        nanoseconds = self._words("cpuacct.usage", "cpuacct")
        return int(nanoseconds[0]) / 1e9 if nanoseconds else _counter(self._words("cpu.stat"), "usage_usec") / 1e6

    def memory(self) -> float:
        limit = self._words("memory.max") or self._words("memory.limit_in_bytes", "memory")
        used = self._words("memory.current") or self._words("memory.usage_in_bytes", "memory")
        if not (limit and limit[0].isdigit() and used):
            return 0
        # The kernel gives cached files up when memory is wanted.
        stat = self._words("memory.stat") or self._words("memory.stat", "memory")
        cache = _counter(stat, "total_inactive_file") or _counter(stat, "inactive_file")
        return (int(used[0]) - cache) / int(limit[0])


def _counter(words: list[str], field: str) -> int:
    return int(words[words.index(field) + 1]) if field in words else 0


class Limits:
    """The CPU and memory limits of this process's control groups and their parents. `root` is the file system's."""

    def __init__(self, root: Path = Path("/")) -> None:
        own = [PurePosixPath("/", line.split(":", 2)[-1]) for line in _read(root / "proc/self/cgroup") or ["/"]]
        self._groups = [
            _ControlGroup(root / "sys/fs/cgroup", name) for name in {n for o in own for n in (o, *o.parents)}
        ]
        self._used = [group.cpu_seconds() for group in self._groups]

    def cores(self) -> int:
        """Returns how many cores this process can keep busy."""
        return math.ceil(min(len(allowed_cores()), *(group.cores() for group in self._groups)))

    def use(self, elapsed: float) -> float:
        """The largest share of any limit. CPU time is counted since the last call, `elapsed` seconds ago."""
        before, self._used = self._used, [group.cpu_seconds() for group in self._groups]
        return max(
            max(group.memory(), (now - then) / elapsed / group.cores())
            for group, now, then in zip(self._groups, self._used, before, strict=True)
        )


def allowed_cores() -> set[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))


def run_as_batch_job() -> None:
    """Keeps a thread that wakes from pushing a running one off its core, which costs a busy worker a tenth or more.

    It holds for the threads and processes that are started afterwards. A policy that an operator has set is kept.
    """
    with suppress(AttributeError, OSError):  # only Linux has it
        if os.sched_getscheduler(0) == os.SCHED_OTHER:
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def _machine_cpu() -> float:
    allowed, each = allowed_cores(), psutil.cpu_percent(percpu=True)
    ours = [percent for core, percent in enumerate(each) if core in allowed] or each
    return sum(ours) / len(ours) / 100


class Load:
    """Measures the load. With `one_core`, the process's own CPU use counts too, as its threads share one core."""

    def __init__(self, one_core: bool, limits: Limits) -> None:
        self._one_core = one_core
        self._limits = limits
        self._last = time.monotonic(), time.process_time()

    def measure(self) -> float:
        """The larger of CPU use since the last call and memory use, from 0 to 1."""
        (then, used), self._last = self._last, (time.monotonic(), time.process_time())
        elapsed = max(self._last[0] - then, 0.1)
        own = (self._last[1] - used) / elapsed if self._one_core else 0
        return min(1.0, max(own, _machine_cpu(), psutil.virtual_memory().percent / 100, self._limits.use(elapsed)))
