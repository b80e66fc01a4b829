"""The errors that celeriac raises. Each message says what was wrong, where, and what to do."""

import difflib
from collections.abc import Iterable


class Error(Exception):
    """The base of every error that celeriac raises."""


class BadInput(Error, ValueError):
    """An option, a seed, a spider or a file is wrong. Nothing was fetched or overwritten."""


class NotFound(Error, LookupError):
    """No crawl has that name or id."""


class Unavailable(Error):
    """Redis or a database cannot be used for now."""


class Trimmed(Error):
    """The items that were asked for have left the item log."""


class Timeout(Error, TimeoutError):
    """A wait ended before the crawl did."""


class RateLimited(Error):
    """A limiter refused a request. `key` is the host name."""

    def __init__(self, key: str, retry_after: float | None = None) -> None:
        super().__init__(key)
        self.key = key
        self.retry_after = retry_after

    def __str__(self) -> str:
        return f"too soon for another request to {self.key}"


def near_miss(word: str, known: Iterable[str]) -> str:
    """The end of a message that suggests what a mistyped `word` was meant to be, or nothing."""
    names = {name.lower().replace("-", "_"): name for name in known}
    close = difflib.get_close_matches(word.lower().replace("-", "_"), names, n=1)
    return f"; did you mean {names[close[0]]!r}?" if close else ""


def missing_extra(feature: str, extra: str) -> BadInput:
    return BadInput(f"{feature} needs the {extra!r} extra. In celeriac's checkout, run: pip install '.[{extra}]'")
