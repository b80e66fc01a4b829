"""Notes which parts of the rules matched on a page, so that a rule which has stopped working can be warned of."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

from ..response import Response


class Tried(NamedTuple):
    is_rare: bool
    """Whether the spec expects that part to match on few of the pages where it is tried."""
    has_matched: bool


_tallies: WeakKeyDictionary[Response, dict[str, Tried]] = WeakKeyDictionary()


def note(response: Response, key: str, is_rare: bool, has_matched: bool) -> None:
    """Notes one try of the part that the spec has under `key`. One match is enough for the page."""
    tally = _tallies.setdefault(response, {})
    if has_matched or key not in tally:
        tally[key] = Tried(is_rare, has_matched)


def tally_of(response: Response) -> dict[str, Tried]:
    return _tallies.get(response, {})
