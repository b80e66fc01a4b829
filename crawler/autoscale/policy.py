"""How many slots a worker should have: a pure function of what was measured."""

import math
from dataclasses import dataclass, replace

from ...settings.fleet import BeatOptions

_MAX_GROWTH = 4
_BUSY = 0.4
"""One domain gets at most half of the slots, so a pool that is half in use can still be what holds a crawl back."""
_HEADROOM = 1.5
_SHRINK_COOLDOWNS = 2


@dataclass(frozen=True)
class Reading:
    at: float
    """In seconds, as are the times of `History`."""
    current: int
    minimum: int
    maximum: int
    utilization: float
    """The share of the slots that was in use, from 0 to 1."""
    load: float
    """The larger of CPU and memory use, from 0 to 1."""
    runnable: int
    """This worker's share of the requests that could start now."""

    @property
    def wanted(self) -> int:
        return math.ceil(self.utilization * self.current + self.runnable)


@dataclass(frozen=True)
class History:
    """What the autoscaler remembers about a worker from one decision to the next."""

    resized_at: float = 0
    needed_at: float = 0
    """When the pool was last in good use."""
    calm_at: float = 0
    """When the load was last bearable."""
    grown_from: int = 0
    load_before: float = 0
    """The slots and the load before the last resize, if that was growth."""


def decide(reading: Reading, history: History | None, options: BeatOptions) -> tuple[int, History]:
    """Returns the slots that the worker should have, and the `history` for the next look."""
    now, current = reading.at, reading.current
    history = history or History(resized_at=now - options.scale_cooldown, needed_at=now, calm_at=now)
    if reading.wanted >= current * _BUSY:
        history = replace(history, needed_at=now)
    if reading.load <= options.scale_down_above:
        history = replace(history, calm_at=now)
    desired = current if now - history.resized_at < options.scale_cooldown else _new_size(reading, history, options)
    desired = max(reading.minimum, min(reading.maximum, desired))
    if desired != current:
        history = replace(
            history, resized_at=now, grown_from=current if desired > current else 0, load_before=reading.load
        )
    return desired, history


def _new_size(reading: Reading, history: History, options: BeatOptions) -> int:
    current, wanted = reading.current, reading.wanted
    # A lull or a spike is no reason to shrink: the slots would be missed a moment later.
    long_ago = reading.at - _SHRINK_COOLDOWNS * options.scale_cooldown
    if wanted < current * _BUSY and max(history.resized_at, history.needed_at) <= long_ago:
        return max(math.ceil(wanted * _HEADROOM), current // _MAX_GROWTH)
    if reading.load > options.scale_down_above and max(history.resized_at, history.calm_at) <= long_ago:
        # A full machine does not show by how much it is overloaded.
        return math.floor(current * (0.75 if reading.load >= 0.99 else max(0.75, _target_load(options) / reading.load)))
    if wanted > current and reading.utilization >= _BUSY and reading.load < options.scale_up_below:
        return min(wanted, current + _affordable_slots(reading, history, options))
    return current


def _target_load(options: BeatOptions) -> float:
    """A load between the thresholds keeps the next decision from undoing this one."""
    return (options.scale_up_below + options.scale_down_above) / 2


def _affordable_slots(reading: Reading, history: History, options: BeatOptions) -> int:
    """Returns how many more slots the machine can bear."""
    spare = _target_load(options) - reading.load
    # At worst all of the load is the slots'. The last growth shows how much of it really is.
    cost = reading.load / reading.current
    if 0 < history.grown_from < reading.current:
        cost = min(cost, (reading.load - history.load_before) / (reading.current - history.grown_from))
    most = reading.current * (_MAX_GROWTH - 1)
    return max(1, math.floor(min(most, spare / cost))) if cost > 0 else most
