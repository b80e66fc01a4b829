"""Writes CSV that a spreadsheet opens safely."""

import codecs
import csv
import re
from collections.abc import Callable, Iterable
from typing import BinaryIO

from .kinds import json_text
from .protocol import Item

# Spreadsheets skip leading white space, and some East Asian editions take the full-width signs too.
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")


def write_csv(read: Callable[[], Iterable[Item]], out: BinaryIO, known: Iterable[str] = ()) -> None:
    """Reads the items twice, since the header must name every field. The `known` ones are named in any case."""
    fields = list(dict.fromkeys(known) | {field: None for item in read() for field in item})
    if not fields:
        return
    # Without the byte order mark, Excel reads the file in the machine's legacy encoding.
    table = csv.writer(codecs.getwriter("utf-8-sig")(out))
    table.writerow(map(_cell, fields))
    table.writerows([_cell(item.get(field)) for field in fields] for item in read())


def _cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    return json_text(value)
