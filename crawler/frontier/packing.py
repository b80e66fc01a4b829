"""Packs and unpacks the records that Redis keeps."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import msgpack

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

_Record = TypeVar("_Record", bound="DataclassInstance")


def pack(value: Any) -> bytes:
    """MessagePack as Redis's Lua reads it: that has one type for text and bytes."""
    packed: bytes = msgpack.packb(value, use_bin_type=False, buf_size=512)
    return packed


def unpack(packed: bytes) -> Any:
    return msgpack.unpackb(packed, unicode_errors="replace")


def from_fields(kind: type[_Record], fields: Mapping[str, Any]) -> _Record:
    """Builds a dataclass from stored fields. It passes over those that it lacks, which a newer celeriac has added."""
    return kind(**{name: value for name, value in fields.items() if name in kind.__dataclass_fields__})
