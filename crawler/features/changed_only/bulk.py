"""Fills a table as a crawl opens or closes, when there is too much for one commit."""

import itertools
from collections.abc import Iterable

from ...frontier.tables import Tables, Writes

_PART = 500


def set_all(tables: Tables, table: str, values: Iterable[tuple[bytes, bytes]]) -> None:
    """Sets each key to its value at once, a part at a time, so that no script holds up Redis."""
    rest = iter(values)
    while part := list(itertools.islice(rest, _PART)):
        writes = Writes()
        for key, value in part:
            writes.set(table, key, value)
        tables.write_now(writes)
