"""Keeps slow hooks from holding up other crawls, a crawl's stop, or the worker's end."""

import queue
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from contextvars import copy_context
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ..common.exceptions import is_page_error
from ..common.hook_timer import HookInterrupted, HookTimer
from ..common.runners import Runner
from ..frontier.batches import Batch, FetchBatch
from ..frontier.client import RedisClient
from .replacement import Replacement

STALL_SECONDS = 2
"""After this long in a hook, a batch gives up its slot if there are other crawls, and goes on in the background."""
GRACE_SECONDS = 8
"""After this long in a hook, a batch is put back if its crawl or its worker is stopping."""
_SHORT_SWITCH_INTERVAL = 0.0002
_URGENT_STOPS = ("requested", "max-time", "error")

_Result = TypeVar("_Result")


@dataclass(eq=False)
class _Work:
    batch: Batch | FetchBatch
    stage: str
    timer: HookTimer
    began: float = field(default_factory=time.monotonic)
    in_background: bool = False
    outcome: queue.SimpleQueue[tuple[Any, BaseException | None]] = field(default_factory=queue.SimpleQueue)


class StallWatcher:
    """Works on each batch in a thread other than its task's, so that the task can return if the batch stalls."""

    def __init__(self, redis: RedisClient, replacement: Replacement, is_draining: Callable[[], bool]) -> None:
        self._redis = redis
        self._replacement = replacement
        self._is_draining = is_draining
        self._works: set[_Work] = set()
        self._switch_interval = sys.getswitchinterval()

    @property
    def in_background(self) -> int:
        return sum(work.in_background for work in list(self._works))

    def run(
        self, batch: Batch | FetchBatch, stage: str, function: Callable[[], _Result], then: Callable[[_Result], None]
    ) -> _Result | None:
        """Returns the function's result, or None if it goes on in the background.

        That ends the task's chain, so `then` is called with the result instead, to do what the chain would have done.
        """
        work, runner = _Work(batch, stage, HookTimer(self._replacement.start_guardian)), Runner.take()
        self._works.add(work)
        context = copy_context()
        runner.start(lambda: self._do(work, lambda: context.run(_with_timer, work.timer, function), then, runner))
        while True:
            try:
                result, error = work.outcome.get()
                break
            except BaseException as raised:
                if not is_page_error(raised):
                    raise
                work.timer.interruption = raised  # one of Celery's time limits, which is meant for the hook
        if error:
            raise error
        return result  # type: ignore[no-any-return]

    def _do(self, work: _Work, function: Callable[[], object], then: Callable[[Any], None], runner: Runner) -> None:
        outcome: tuple[Any, BaseException | None]
        try:
            outcome = function(), None
        except BaseException as error:
            outcome = None, error
        # Only now, or a worker could be replaced again and again before any batch of hanging pages was through.
        self._replacement.add_abandoned(work.timer.abandoned)
        self._works.remove(work)
        if work.in_background and outcome[0]:
            then(outcome[0])
        runner.release()
        work.outcome.put(outcome)

    def check(self) -> None:
        """Acts on the batches that are stalled. Another thread calls it every second or so."""
        works, longest = list(self._works), defaultdict[str, float](float)
        for work in works:
            longest[work.batch.crawl] = max(longest[work.batch.crawl], work.timer.stalled_for)
        for work in works:
            # A batch may be waiting for another's hook: the crawl's `__init__` or `session`, or a suspect's turn.
            is_suspect = isinstance(work.batch, Batch) and work.batch.state.faults
            stalled_for = max(longest.values()) if is_suspect else longest[work.batch.crawl]
            if (seconds := min(stalled_for, time.monotonic() - work.began)) >= STALL_SECONDS:
                self._relieve(work, seconds)
        # A hook in a busy loop makes every other thread wait this long, each time that it has used a socket.
        sys.setswitchinterval(_SHORT_SWITCH_INTERVAL if self.in_background else self._switch_interval)

    def _relieve(self, work: _Work, seconds: float) -> None:
        batch, is_late = work.batch, seconds >= GRACE_SECONDS
        if (is_late and self._is_draining()) or self._is_unwanted(work, is_late):
            work.timer.interruption = HookInterrupted("the crawl or the worker is stopping")
        elif not work.in_background and batch.redis.reserved.run("stall", batch=batch.id, owner=batch.owner):
            work.in_background = True
            work.outcome.put((None, None))

    def _is_unwanted(self, work: _Work, is_late: bool) -> bool:
        if (record := self._redis.find_crawl_record(work.batch.crawl)) is None:
            return True
        return is_late and work.stage != "close" and record.get("reason") in _URGENT_STOPS

    def wait_for_batches(self, background_only: bool = False) -> None:
        """Gives the batches of a draining worker the time to end or to be put back."""
        deadline = time.monotonic() + GRACE_SECONDS + 2
        while time.monotonic() < deadline and any(w.in_background or not background_only for w in list(self._works)):
            time.sleep(0.05)


def _with_timer(timer: HookTimer, function: Callable[[], object]) -> object:
    with timer:
        return function()
