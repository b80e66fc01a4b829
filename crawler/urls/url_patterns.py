"""Matches URLs against the patterns of `--include` or `--exclude`, in a time that no pattern or URL can blow up."""

import time
from collections.abc import Sequence
from urllib.parse import unquote

from ..common.patterns import Pattern, PatternTimeout, compile_pattern

MOST_SECONDS, LEAST_SECONDS = 0.25, 0.001
"""The time for one pattern and one URL: at first, and once slow URLs have used up the allowance."""
_ALLOWANCE = 1.0


class UrlPatterns:
    def __init__(self, sources: Sequence[str]) -> None:
        self._patterns = list(map(compile_pattern, sources))
        self._allowance = _ALLOWANCE

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def match(self, url: str) -> bool:
        """Tells whether any pattern is found in the URL. Raises PatternTimeout if that depends on a slow one."""
        # People write /café as the address bar shows it, and not as it is sent.
        forms, timeout = (url, unquote(url)) if self._patterns and "%" in url else (url,), None
        for pattern in self._patterns:
            for form in forms:
                try:
                    if pattern.plain.search(form) if len(form) <= pattern.quick_length else self._search(pattern, form):
                        return True
                except PatternTimeout as error:
                    timeout = error
        if timeout:
            raise timeout
        return False

    def _search(self, pattern: Pattern, url: str) -> bool:
        started = time.monotonic()
        try:
            return pattern.is_found_within(url, max(LEAST_SECONDS, min(MOST_SECONDS, self._allowance)))
        finally:
            # Quick matches slowly fill it up again.
            earned = LEAST_SECONDS / 10 - (time.monotonic() - started)
            self._allowance = max(0, min(_ALLOWANCE, self._allowance + earned))
