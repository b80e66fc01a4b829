"""The steps that bring a checkpoint's rows from each format to the next. They run as it is read, and change no file.

The crawl in the rows keeps its own format. A worker migrates that once it is in Redis.
"""

from collections.abc import Callable, Iterator
from typing import Any

from ..frontier import keys
from ..frontier.packing import pack, unpack

FORMAT = 2


def _from_format_1(rows: Iterator[Any]) -> Iterator[Any]:
    """From format 2 on, the crawl's record lists its tables."""
    crawl_id, packed = next(rows)
    yield crawl_id, pack(unpack(packed) | {"tables": dict.fromkeys(keys.FORMAT_1_TABLES, True)})
    yield from rows


_MIGRATIONS: dict[int, Callable[[Iterator[Any]], Iterator[Any]]] = {1: _from_format_1}


def migrate(rows: Iterator[Any], written_in: int) -> Iterator[Any]:
    for old in range(written_in, FORMAT):
        rows = _MIGRATIONS[old](rows)
    return rows
