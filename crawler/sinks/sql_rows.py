"""Fits items to the table's columns.

A column's type never changes, since that would rewrite the table under the other workers. What a column cannot hold
exactly, or what can have no column, is kept in the JSON of the row's `_extra`.
"""

import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import closing
from decimal import Decimal
from functools import cache
from typing import Any

from sqlalchemy import types
from sqlalchemy.dialects.postgresql import JSONB

from .kinds import Kind, json_text, kind_of
from .protocol import Item

ID = "_id"
EXTRA = "_extra"

ColumnType = types.TypeEngine[Any]
Columns = Mapping[str, ColumnType]

# A PostgreSQL row must fit in a page of 8 kB, and a value can take 24 bytes there however it is stored.
_MAX_COLUMNS = 300
# PostgreSQL shortens longer names without a word.
_MAX_NAME_BYTES = 63
# Ours, and PostgreSQL's system columns.
_RESERVED = {ID, EXTRA, "tableoid", "ctid", "xmin", "xmax", "cmin", "cmax"}
# A page record has these even if no page gives them a value, and queries expect them.
_TEXT_WHEN_NULL = {"parent", "redirected_from", "content_type", "title"}


def new_columns(items: Iterable[Item], columns: Columns, dialect: str) -> dict[str, ColumnType]:
    """Returns the columns that `items` lack. Where types are fixed, a field needs a value that is not null first."""
    taken = {name.casefold() for name in columns}
    added: dict[str, ColumnType] = {}
    for item in items:
        for name, value in item.items():
            if name.casefold() in taken or len(taken) >= _MAX_COLUMNS or not _can_name_a_column(name, dialect):
                continue
            if value is not None or dialect == "sqlite" or name in _TEXT_WHEN_NULL:
                added[name] = _type_for("" if value is None else value, dialect)
                taken.add(name.casefold())
    return added


def row_for(item_id: str, item: Item, columns: Columns) -> dict[str, object]:
    row: dict[str, object] = {ID: item_id}
    extra = {}
    for name, value in item.items():
        if name in (ID, EXTRA) or name not in columns:
            if value is not None:
                extra[name] = value
        elif value is not None:
            row[name], exact = _cell(value, columns[name])
            if not exact:
                extra[name] = value
    row[EXTRA] = json_text(extra) if extra else None
    return row


def _can_name_a_column(name: str, dialect: str) -> bool:
    return (
        0 < len(name.encode()) <= _MAX_NAME_BYTES
        and name.isprintable()
        and name == name.strip()
        and name.casefold() not in _RESERVED
        and not (dialect == "sqlite" and name.casefold() in _reserved_by_sqlite())
        # SQLAlchemy looks for these marks of its parameters in the whole statement, quoted names included.
        and "%(" not in name
        and "__[" not in name
    )


@cache
def _reserved_by_sqlite() -> tuple[str, ...]:
    """Returns the names of a row's id if this SQLite refuses to add such a column. Older versions allow it."""
    with closing(sqlite3.connect(":memory:")) as database:
        try:
            database.executescript("CREATE TABLE probe (a); ALTER TABLE probe ADD rowid")
        except sqlite3.OperationalError:
            return "rowid", "oid", "_rowid_"
    return ()


def _type_for(value: object, dialect: str) -> ColumnType:
    if dialect == "sqlite":
        # With no declared type, SQLite stores each value as it comes. INTEGER would turn "007" into 7.
        return types.NullType()
    kind = kind_of(value)
    if kind is Kind.BOOLEAN:
        return types.Boolean()
    if kind is Kind.FLOAT:
        return types.Double()
    if dialect == "postgresql" and kind is not Kind.TEXT:
        # NUMERIC, because a price of 5 is often followed by one of 5.5.
        return JSONB() if kind is Kind.NESTED else types.Numeric()
    return types.BigInteger() if kind in (Kind.INTEGER, Kind.LONG) else long_text(dialect)


def long_text(dialect: str) -> ColumnType:
    # MySQL's plain TEXT ends at 64 kB; given a length, it picks a type that holds it.
    return types.Text(2**30) if dialect in ("mysql", "mariadb") else types.Text()


def _cell(value: Any, column: ColumnType) -> tuple[object, bool]:
    """Returns the nearest thing to `value` that the column can hold, and whether it is exact."""
    kind = kind_of(value)
    if isinstance(column, types.JSON):
        # JSONB refuses NUL.
        return (None, False) if "\\u0000" in json_text(value) else (value, True)
    if isinstance(column, types.NullType) and kind not in (Kind.TEXT, Kind.NESTED, Kind.HUGE):
        return value, True
    if isinstance(column, types.String | types.NullType):
        if kind is Kind.TEXT:
            # PostgreSQL refuses NUL, and SQLite's functions stop at it.
            return value.replace("\0", "\ufffd"), "\0" not in value
        return json_text(value), kind is Kind.NESTED and isinstance(column, types.NullType)
    if isinstance(column, types.Boolean):
        fits = kind is Kind.BOOLEAN
    elif isinstance(column, types.Integer):
        fits = kind in (Kind.INTEGER, Kind.LONG)
    elif isinstance(column, types.Float):
        fits = kind in (Kind.INTEGER, Kind.FLOAT)
    elif isinstance(column, types.Numeric) and kind not in (Kind.BOOLEAN, Kind.TEXT, Kind.NESTED):
        # The server would round a double to 15 digits.
        return Decimal(repr(value)), True
    else:
        fits = False
    return (value if fits else None), fits
