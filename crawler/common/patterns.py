"""Regular expressions that mean what they do in `re`, but have a time limit.

`re` can neither be interrupted nor let other threads run. So it gets only the texts on which a pattern is sure to be
quick, and the `regex` library gets the rest.
"""

import functools
import re
import time
from collections.abc import Iterator
from contextlib import suppress

import regex

from .pattern_tree import PatternTree

TEXT_SECONDS = 10
"""How long a pattern may take over one text."""
_HOLD_SECONDS = 0.02
"""How long it may keep other threads waiting. To let them run from the start would cost more than most matches."""
_QUICK_STEPS = 1_000_000
MAX_PATTERN_BYTES = 128 << 20
"""What `regex` may build from a pattern. Nothing can interrupt that, and no other thread runs meanwhile."""
_ADVICE = "look for a repeat inside a repeat, as in (a+)+, or a count in the thousands"

Match = re.Match[str] | regex.Match[str]


class PatternTimeout(ValueError):
    """A pattern took too long, or would."""

    def __init__(self, source: str) -> None:
        super().__init__(f"the pattern {source!r:.80} takes too long; {_ADVICE}")


class Pattern:
    def __init__(self, source: str, flags: int = 0) -> None:
        self.plain = re.compile(source, flags)
        self._tree = PatternTree(source, flags)
        self.quick_length = max((2**n for n in range(20) if self._tree.most_steps(2**n) <= _QUICK_STEPS), default=-1)
        """The length of the longest text that the `plain` pattern may be used on."""

    @functools.cached_property
    def _limited(self) -> regex.Pattern[str]:
        if self._tree.size_in_regex() > MAX_PATTERN_BYTES:
            raise PatternTimeout(self.plain.pattern)
        return regex.compile(self._tree.for_regex(), regex.VERSION1)

    def search(self, text: str) -> Match | None:
        return next(self.finditer(text), None)

    def finditer(self, text: str) -> Iterator[Match]:
        """Yields the matches. Raises PatternTimeout if they take longer than `TEXT_SECONDS` to find."""
        return self.plain.finditer(text) if len(text) <= self.quick_length else self.limited_matches(text)

    def limited_matches(self, text: str) -> Iterator[Match]:
        """Does what `finditer` does, but never with `re`."""
        last, seconds_left = None, float(TEXT_SECONDS)
        while True:
            try:
                last = self._match_after(last, text, _HOLD_SECONDS, concurrent=False)
            except TimeoutError:
                started = time.monotonic()
                try:
                    last = self._match_after(last, text, max(seconds_left, _HOLD_SECONDS), concurrent=True)
                except TimeoutError:
                    raise PatternTimeout(self.plain.pattern) from None
                seconds_left -= time.monotonic() - started
            if last is None:
                return
            yield last

    def _match_after(self, last: Match | None, text: str, seconds: float, concurrent: bool) -> Match | None:
        matches = self._limited.finditer(text, last.end() if last else 0, concurrent=concurrent, timeout=seconds)
        return next((match for match in matches if not last or match.span() != last.span()), None)

    def is_found_within(self, text: str, seconds: float) -> bool:
        """Searches a short text while other threads wait. Raises PatternTimeout after that much CPU time."""
        limited = self._limited
        for _ in range(3):
            started, used = time.monotonic(), time.thread_time()
            with suppress(TimeoutError):
                return limited.search(text, concurrent=False, timeout=seconds) is not None
            # The library counts the CPU time of all threads, by a clock that may be coarse.
            if min(time.monotonic() - started, time.thread_time() - used) > seconds / 2:
                break
        raise PatternTimeout(self.plain.pattern)


@functools.lru_cache(256)
def compile_pattern(source: str, flags: int = 0) -> Pattern:
    return Pattern(source, flags)
