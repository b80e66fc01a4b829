"""Measures how far away Redis is, so that the time which a lease spends on its way is not added to every delay."""

import math

_NEAR = 0.002
_SAMPLES = 10
_MOST_LAG = 300


class Distance:
    """It goes by the quickest round trip, since a busy worker makes some slower without being further away."""

    def __init__(self) -> None:
        self._quickest, self._samples, self._failovers = math.inf, 0, 0
        self.one_way = 0
        """A little under half of a round trip, in milliseconds."""
        self.lag = 0
        """The milliseconds by which work must be handed out earlier, for a ticket and a lease to arrive in time."""

    def note(self, seconds: float, failovers: int) -> None:
        if failovers != self._failovers:  # the new server may be further away
            self._quickest, self._samples, self._failovers = math.inf, 0, failovers
        self._quickest, self._samples = min(self._quickest, seconds), self._samples + 1
        far = 1000 * max(0, self._quickest - _NEAR) if self._samples >= _SAMPLES else 0
        self.one_way, self.lag = int(0.48 * far), min(int(3 * far), _MOST_LAG)
