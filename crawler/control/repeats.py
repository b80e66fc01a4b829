"""Recognises items that come again after the log has lost its end, for readers that cannot take an item back."""

from array import array
from collections import Counter, deque

from ..frontier.log import Chunk, Position

REMEMBERED_ITEMS = 1_000_000


class Repeats:
    """Remembers the latest items that were passed on, at eight bytes each."""

    def __init__(self) -> None:
        self._passed: deque[tuple[int, array[int]]] = deque()
        self._count = 0
        self._expected = Counter[int]()

    def new_in(self, chunk: Chunk) -> list[bool]:
        """Tells for each item of a chunk, which the reader is about to pass on, whether it has not had it before."""
        marks = array("q", (hash(item_id) for item_id, _ in chunk.items))
        self._passed.append((chunk.end.entries, marks))
        self._count += len(marks) + 20  # an entry's own bytes
        while self._count > REMEMBERED_ITEMS:
            self._count -= len(self._passed.popleft()[1]) + 20
        return [not self._is_expected(mark) for mark in marks] if self._expected else [True] * len(marks)

    def _is_expected(self, mark: int) -> bool:
        is_expected = self._expected[mark] > 0
        self._expected[mark] -= is_expected
        return is_expected

    def expect_after(self, position: Position) -> None:
        """Takes note that the reader has gone back, so that what it has passed on since may come again."""
        while self._passed and self._passed[-1][0] > position.entries:
            marks = self._passed.pop()[1]
            self._count -= len(marks) + 20
            self._expected.update(marks)
