"""MessagePack for what crosses between Python and Lua, or between two workers.

Each such thing is a `Record`, which travels with the names of its fields. A reader passes over the fields that it
does not know, so a later version may add one, with a default, and still run beside this one.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import msgpack
import msgspec

if TYPE_CHECKING:
    from _typeshed import DataclassInstance


class Record(msgspec.Struct, omit_defaults=True):
    """A field that has its default is left out, and is nil in Lua."""


_Type = TypeVar("_Type")
_Dataclass = TypeVar("_Dataclass", bound="DataclassInstance")


def _fields(record: Record) -> Any:
    return msgspec.to_builtins(record, builtin_types=(bytes,))


def pack(value: Any) -> bytes:
    """Packs a value for Redis's Lua, which has one type for both text and bytes."""
    packed: bytes = msgpack.packb(value, default=_fields, use_bin_type=False, buf_size=512)
    return packed


def unpack(packed: bytes) -> Any:
    """Unpacks what a script packed, as plain values."""
    return msgpack.unpackb(packed, unicode_errors="replace")


def read_reply(packed: bytes, kind: type[_Type]) -> _Type:
    """Unpacks what a script packed, as a record of that kind."""
    return msgspec.convert(unpack(packed), kind)


def encode(value: Any) -> bytes:
    """Packs records for another worker."""
    packed: bytes = msgpack.packb(value, default=_fields, unicode_errors="replace")
    return packed


def decode(packed: bytes, kind: type[_Type]) -> _Type:
    """Unpacks what `encode` packed."""
    return msgspec.msgpack.decode(packed, type=kind)


def from_fields(kind: type[_Dataclass], fields: Mapping[str, Any]) -> _Dataclass:
    """Builds a dataclass from stored fields. It passes over those that it lacks, which a newer celeriac has added."""
    return kind(**{name: value for name, value in fields.items() if name in kind.__dataclass_fields__})
