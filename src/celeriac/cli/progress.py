"""A crawl's progress on standard error: one live line on a terminal, and elsewhere a plain one now and then."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ..crawler.reports.telemetry import Snapshot
from .show import count, say

_PLAIN_EVERY = 10
_SETTLED = 2
"""Until then the workers may still be starting, which is no news."""


def _line(snapshot: Snapshot, with_cause: bool) -> str:
    status = snapshot.status
    parts = [count(status.pages, "page"), f"{snapshot.rate:,.{0 if snapshot.rate >= 10 else 1}f}/s"]
    parts += [f"{status.stats.pages_unchanged:,} unchanged"] * bool(status.stats.pages_unchanged)
    parts += [f"{status.queued:,} queued", f"{sum(status.failed.values()):,} failed"]
    parts += [status.state] * (status.state in ("paused", "idle"))
    parts += [f"waiting on {status.waiting_on}"] * bool(status.waiting_on and with_cause)
    parts += [f"warnings: {' '.join(status.warning_kinds)}"] * bool(status.warnings)
    return ", ".join(parts)


class Progress:
    def __init__(self) -> None:
        self._is_live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._started = self._said_at = time.monotonic()
        self._lock = threading.RLock()
        self._shown = ""
        self._error: str | None = None
        self._warned: set[str] = set()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def _draw(self, line: str) -> None:
        if line or self._shown:
            width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            print(f"\r{line[: width - 1]}\x1b[K", end="", file=sys.stderr, flush=True)
        self._shown = line

    @contextmanager
    def out_of_the_way(self) -> Iterator[None]:
        """For whatever else writes to the terminal."""
        with self._lock:
            line = self._shown
            self._draw("")
            yield
            self._draw(line)

    def show(self, snapshot: Snapshot) -> None:
        status, line = snapshot.status, _line(snapshot, self.seconds > _SETTLED)
        if status.state == "stopped":
            return
        if status.error and status.error != self._error and status.state == "running":
            self._error = status.error
            with self.out_of_the_way():
                say(f"warning: trying again after {status.error}")
        if new := {each.kind: each for each in reversed(status.warnings) if each.kind not in self._warned}:
            self._warned |= new.keys()
            with self.out_of_the_way():
                for warning in new.values():
                    say(f"warning: {warning}")
        if self._is_live:
            with self._lock:
                self._draw(line)
        elif snapshot.at - self._said_at >= _PLAIN_EVERY:
            self._said_at = snapshot.at
            say(line)

    def end(self) -> None:
        with self._lock:
            self._draw("")
