"""Text for people. What comes from a page or a user cannot move the cursor or change the terminal."""

import dataclasses
import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any


def printable(value: object) -> str:
    text = "-" if value is None else str(value)
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def say(text: str) -> None:
    """One line on standard error."""
    print(printable(text), file=sys.stderr, flush=True)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def print_json(*records: Any) -> None:
    """Prints each dataclass or dict as one line of JSON."""
    for record in records:
        print(json.dumps(record, default=dataclasses.asdict))


def print_table(headings: Sequence[str] | None, rows: Iterable[Sequence[object]]) -> None:
    """Counts are set to the right. Nothing is cut or wrapped, so that a URL can be copied."""
    table = [*([[heading.upper() for heading in headings]] if headings else []), *rows]
    cells = [[f"{cell:,}" if isinstance(cell, int) else printable(cell) for cell in row] for row in table]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    pads = [str.rjust if headings and isinstance(cell, int) else str.ljust for cell in table[-1]]
    for row in cells:
        print("  ".join(pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True)).rstrip())
