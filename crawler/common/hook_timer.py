"""Limits the time that users' code may take.

Python cannot end a thread that sleeps or waits. So `timed` runs a hook in another thread, and leaves that thread behind
if the hook is late. The caller gets an ordinary exception, and goes on.
"""

import queue
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

from ...settings.errors import Error, Unavailable
from .exceptions import calls_user_code
from .runners import Abandoned, Runner

OPENING_FACTOR = 10
"""How many times the time-out `__init__` gets, and `open` at least."""
_LOOK_EVERY = 0.25

_Result = TypeVar("_Result")


class HookTimeout(Error):
    """A hook took too long. The traceback shows where it stood."""


class HookInterrupted(Unavailable):
    """A slow hook was given up because its crawl or its worker is stopping. That is no fault of its page."""


class _Call:
    """One call of a hook."""

    def __init__(self, function: Callable[..., Any], args: tuple[Any, ...]) -> None:
        self._function, self._args, self._context = function, args, copy_context()
        self.started = time.monotonic()
        self.paused: float | None = None
        self.is_abandoned = False
        self.outcome: queue.SimpleQueue[tuple[Any, BaseException | None]] = queue.SimpleQueue()

    @property
    def seconds(self) -> float:
        return (self.paused or time.monotonic()) - self.started

    @calls_user_code
    def run(self) -> None:
        # The runner keeps its own context, where libraries leave what they hold open for a thread.
        tokens = [variable.set(value) for variable, value in self._context.items()] + [_call.set(self)]
        try:
            self.outcome.put((self._function(*self._args), None))
        except BaseException as error:
            self.outcome.put((None, error))
        for token in reversed(tokens):
            token.var.reset(token)


_timer: ContextVar["HookTimer | None"] = ContextVar("hook_timer", default=None)
_call: ContextVar[_Call | None] = ContextVar("hook_call", default=None)


class HookTimer:
    """Times the hooks that are called inside its `with` block, which is the work on one batch."""

    def __init__(self, before_hooks: Callable[[], None] = lambda: None) -> None:
        self._before_hooks = before_hooks
        self._runners: list[Runner] = []
        self._calls: list[_Call] = []
        self._lost = 0.0
        self.timeout = float("inf")
        self.abandoned: list[Runner] = []
        self.interruption: BaseException | None = None
        """Another thread may set this, to have it raised in place of the present hook's result, or the next one's."""

    def __enter__(self) -> None:
        self._token = _timer.set(self)

    def __exit__(self, *_: object) -> None:
        _timer.reset(self._token)
        while self._runners:
            self._runners.pop().release()

    @property
    def stalled_for(self) -> float:
        """The seconds that the present hook has taken, and all those that timed out."""
        return self._lost + sum(call.seconds for call in self._calls[-1:] if not call.paused)

    def run(self, call: _Call, seconds: float) -> Any:
        self._raise_interruption()
        if not self._runners:
            self._before_hooks()
        runner = self._runners.pop() if self._runners else Runner.take()
        call.started = time.monotonic()
        self._calls.append(call)
        runner.start(call.run)
        try:
            result, error = self._wait(call, seconds)
        except BaseException as raised:
            call.is_abandoned, self._lost = True, self._lost + call.seconds
            trace = runner.traceback()
            runner.abandon()
            self.abandoned.append(runner)
            raise raised.with_traceback(trace) from None
        finally:
            self._calls.remove(call)
        self._runners.append(runner)
        if error:
            raise error
        return result

    def _wait(self, call: _Call, seconds: float) -> tuple[Any, BaseException | None]:
        while True:
            try:
                return call.outcome.get(timeout=_LOOK_EVERY)
            except queue.Empty:
                if call.paused:
                    continue
            self._raise_interruption()
            if call.seconds >= seconds:
                raise HookTimeout(f"it was still running after {seconds:g} s; see --hook-timeout")

    def _raise_interruption(self) -> None:
        if error := self.interruption:
            if not isinstance(error, HookInterrupted):
                self.interruption = None
            raise error


def set_hook_timeout(seconds: float) -> None:
    """Sets the limit for the rest of the present `HookTimer`'s block."""
    if timer := _timer.get():
        timer.timeout = seconds


@calls_user_code
def timed(function: Callable[..., _Result], *args: Any, factor: int = 1) -> _Result:
    """Calls a function that runs users' code. Raises HookTimeout if it takes longer than `factor` times the limit.

    It may run on after that, so it must change nothing that the caller goes on to use.
    """
    timer, outer = _timer.get(), _call.get()
    if timer is None or (outer and not outer.paused):
        return function(*args)
    result: _Result = timer.run(_Call(function, args), timer.timeout * factor)
    return result


@contextmanager
def untimed() -> Iterator[None]:
    """Stops the present hook's clock while it waits for celeriac."""
    end_if_abandoned()
    if (call := _call.get()) is None:
        yield
        return
    call.paused = time.monotonic()
    try:
        yield
    finally:
        call.started, call.paused = call.started + time.monotonic() - call.paused, None


def end_if_abandoned() -> None:
    """Keeps a hook that has timed out from going any further, even if it caught the exception that was to end it."""
    if (call := _call.get()) and call.is_abandoned:
        raise Abandoned


def hook_seconds() -> float:
    """Returns how long the hook that this thread is running has taken, or 0 if it runs none."""
    return call.seconds if (call := _call.get()) and not call.paused else 0
