"""Holds a page's requests to its own domain back, for a Retry-After and for the adapted pace."""

import contextlib
import math
import threading
import time
from collections.abc import Callable

from ...response import Response
from ..protocol import Gate, Turn
from ..retry_after import retry_after

LONGEST_PAUSE, MOST_HELD = 10, 60
"""The seconds that a page waits for one pause, and in all. A slot that waits serves nobody else."""
_BACKOFFS = (0.5, 1, 2, 4)


class MustWait(Exception):
    """The page cannot be finished now, and should be asked for again in `seconds`."""

    def __init__(self, seconds: float) -> None:
        self.seconds = math.ceil(seconds)


class LocalGate:
    """Stands in for the fleet's gate where there is no fleet."""

    def __init__(self) -> None:
        self._quiet: dict[str, float] = {}

    def ask(self, domain: str, reserves: bool) -> Turn:
        return Turn(max(0, self._quiet.get(domain, 0) - time.monotonic()))

    def pause(self, domain: str, seconds: float) -> None:
        self._quiet[domain] = max(self._quiet.get(domain, 0), time.monotonic() + seconds)


class Pacer:
    """For one page. `on_held` is told of the seconds that it loses, which do not count against its time."""

    def __init__(self, gate: Gate, domain: str, on_held: Callable[[float], None]) -> None:
        self._gate = gate
        self._domain = domain
        self._on_held = on_held
        self._lock = threading.Lock()
        self._one_at_a_time = threading.Lock()
        self._is_crowded = False
        self._held = self._held_until = 0.0
        self.is_over = threading.Event()
        """Set it when the page is finished, and nothing more is sent."""

    def send(self, fetch: Callable[[], Response]) -> Response:
        """Makes a request in its turn, and again if the server says that it came too soon."""
        for backoff in _BACKOFFS:
            if not self._is_crowded:
                self._await_turn()
                response = fetch()
            else:
                with self._one_at_a_time:
                    self._await_turn()
                    response = fetch()
            pause = retry_after(response.status, response.headers)
            if response.status != 429 and (pause is None or response.status != 503):
                return response
            self._is_crowded = True
            self._gate.pause(self._domain, pause := pause or backoff)
        raise MustWait(pause or 0)

    def _await_turn(self) -> None:
        reserves = True
        while not self.is_over.is_set():
            turn = self._gate.ask(self._domain, reserves)
            self._is_crowded |= turn.is_crowded
            if not turn.wait:
                return
            if not turn.is_reserved and turn.wait > LONGEST_PAUSE:
                raise MustWait(turn.wait)
            self._hold(turn.wait)
            # A pause may have begun meanwhile. Once that is over, the start is reserved anew.
            reserves = not turn.is_reserved
        raise MustWait(0)

    def _hold(self, seconds: float) -> None:
        with self._lock:
            now = time.monotonic()
            if (lost := now + seconds - max(now, self._held_until)) > 0:
                self._held, self._held_until = self._held + lost, now + seconds
                if self._held > MOST_HELD:
                    raise MustWait(seconds)
                with contextlib.suppress(OSError):
                    self._on_held(lost)
        self.is_over.wait(seconds)
