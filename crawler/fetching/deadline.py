"""The one time limit of a request."""

from time import monotonic

from .protocol import FetchError


class Deadline:
    __slots__ = ("_at", "_seconds")

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._at = monotonic() + seconds

    def left(self) -> float:
        """The seconds that remain. Raises when there are none."""
        left = self._at - monotonic()
        if left <= 0:
            raise self.error()
        return left

    def error(self) -> FetchError:
        return FetchError("timeout", f"no whole response within {self._seconds:g} s")

    def extend_to(self, left: float) -> None:
        self._at = monotonic() + left
