"""How busy the machine is, or the container if it has limits."""

import time
from pathlib import Path

import psutil


class Load:
    """With `one_core`, this process's own CPU use counts too: its threads cannot use a second core."""

    def __init__(self, one_core: bool, cgroup: Path = Path("/sys/fs/cgroup")) -> None:
        self._cgroup = cgroup
        self._one_core = one_core
        self._last = self._cpu_seconds()

    def _words(self, *names: str) -> list[str]:
        """Those of the first file that exists: version 2 of control groups names them one way, version 1 another."""
        for name in names:
            try:
                return (self._cgroup / name).read_text().split()
            except OSError:
                continue
        return []

    def _counter(self, field: str, *names: str) -> int:
        words = self._words(*names)
        return int(words[words.index(field) + 1]) if field in words else 0

    def _cores(self) -> float | None:
        limit = self._words("cpu.max") or self._words("cpu/cpu.cfs_quota_us") + self._words("cpu/cpu.cfs_period_us")
        return int(limit[0]) / int(limit[1]) if len(limit) == 2 and limit[0].isdigit() else None

    def _cpu_seconds(self) -> tuple[float, float, float]:
        nanoseconds = self._words("cpuacct/cpuacct.usage")
        used = int(nanoseconds[0]) / 1e9 if nanoseconds else self._counter("usage_usec", "cpu.stat") / 1e6
        return time.monotonic(), used, time.process_time()

    def _memory(self) -> float:
        limit = self._words("memory.max", "memory/memory.limit_in_bytes")
        used = self._words("memory.current", "memory/memory.usage_in_bytes")
        if not (limit and limit[0].isdigit() and used):
            return 0
        # The kernel gives cached files up when memory is wanted.
        cache = self._counter("inactive_file", "memory.stat", "memory/memory.stat")
        return (int(used[0]) - cache) / int(limit[0])

    def measure(self) -> float:
        """The larger of CPU use since the last call and memory use, from 0 to 1."""
        before, self._last = self._last, self._cpu_seconds()
        elapsed, in_container, in_process = (now - then for now, then in zip(self._last, before, strict=True))
        shares = [psutil.cpu_percent() / 100, psutil.virtual_memory().percent / 100, self._memory()]
        if cores := self._cores():
            shares.append(in_container / max(elapsed, 0.1) / cores)
        if self._one_core:
            shares.append(in_process / max(elapsed, 0.1))
        return min(1.0, max(shares))
