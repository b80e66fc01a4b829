"""Writes Parquet, with the narrowest type for each column that loses none of its values."""

from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from .kinds import Kind, json_text, kind_of
from .protocol import Item

# About how much of the items is in memory at once.
_GROUP_BYTES = 16 * 2**20
_TEXT_LIST = "list of text"


def write_parquet(read: Callable[[], Iterable[Item]], out: BinaryIO) -> None:
    """Reads the items twice, since the schema must suit them all."""
    # Several readers refuse a file with no columns.
    found = _kinds_by_field(read()) or {"url": set()}
    schema = pa.schema([_field(name, kinds) for name, kinds in found.items()])
    with pq.ParquetWriter(out, schema, compression="zstd") as writer:
        for group in _groups(read(), len(schema)):
            writer.write_batch(pa.record_batch([_column(field, group) for field in schema], schema=schema))


def _kinds_by_field(items: Iterable[Item]) -> dict[str, set[Kind | str]]:
    found: dict[str, set[Kind | str]] = {}
    for item in items:
        for name, value in item.items():
            kinds = found.setdefault(name, set())
            if isinstance(value, list) and all(isinstance(each, str) for each in value):
                kinds.add(_TEXT_LIST)
            elif value is not None:
                kinds.add(kind_of(value))
    return found


def _field(name: str, kinds: set[Kind | str]) -> pa.Field:
    for holds, column_type in (
        ({Kind.TEXT}, pa.string()),
        ({Kind.BOOLEAN}, pa.bool_()),
        ({Kind.INTEGER, Kind.LONG}, pa.int64()),
        ({Kind.INTEGER, Kind.FLOAT}, pa.float64()),
        ({_TEXT_LIST}, pa.list_(pa.string())),
    ):
        if kinds.issubset(holds):
            return pa.field(name, column_type)
    return pa.field(name, pa.string(), metadata={"encoding": "json"})


def _groups(items: Iterable[Item], width: int) -> Iterator[list[Item]]:
    group: list[Item] = []
    size = 0
    for item in items:
        group.append(item)
        # Each cell takes room even when it is null, and small items take far more as objects than as JSON.
        size += len(orjson.dumps(item)) + 8 * width + 200
        if size >= _GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def _column(field: pa.Field, group: list[Item]) -> pa.Array:
    name = field.name
    values = [item.get(name) for item in group]
    if field.metadata:
        values = [None if value is None else json_text(value) for value in values]
    return pa.array(values, field.type)
