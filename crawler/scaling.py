"""How many slots a worker should have: a pure function of what was measured."""

import math
from dataclasses import dataclass

from celeriac.settings.fleet import BeatOptions

_MAX_GROWTH = 4
_BUSY = 0.4
"""One domain gets at most half of the slots, so a pool that is half in use can still be what holds a crawl back."""
_HEADROOM = 1.5
_SHRINK_COOLDOWNS = 2


@dataclass(frozen=True)
class Reading:
    current: int
    minimum: int
    maximum: int
    utilization: float
    """The share of the slots that was in use, from 0 to 1."""
    load: float
    """The larger of CPU and memory use, from 0 to 1."""
    runnable: int
    """This worker's share of the requests that could start now."""
    since_resize: float
    """Seconds."""


@dataclass(frozen=True)
class Decision:
    worker: str
    action: str
    """`grow` or `shrink`."""
    current: int
    desired: int
    utilization: float
    load: float
    queue_size: int
    at: str


def desired_slots(reading: Reading, options: BeatOptions) -> int:
    return max(reading.minimum, min(reading.maximum, _unbounded(reading, options)))


def _unbounded(reading: Reading, options: BeatOptions) -> int:
    current, load = reading.current, reading.load
    if reading.since_resize < options.scale_cooldown:
        return current
    may_shrink = reading.since_resize >= _SHRINK_COOLDOWNS * options.scale_cooldown
    if load > options.scale_down_above:
        return current - math.ceil(current / 4) if may_shrink else current

    busy = reading.utilization * current
    wanted = math.ceil(busy + reading.runnable)
    if wanted > current and reading.utilization >= _BUSY and load < options.scale_up_below:
        # Load grows with the slots, at worst. Aiming between the thresholds keeps the next decision from undoing this.
        aim = (options.scale_up_below + options.scale_down_above) / 2
        affordable = math.floor(current * min(_MAX_GROWTH, aim / max(load, 0.01)))
        return max(current + 1, min(wanted, affordable))
    if may_shrink and wanted < current * _BUSY:
        return max(math.ceil(wanted * _HEADROOM), current // _MAX_GROWTH)
    return current
