"""MessagePack as the Lua scripts read and write it."""

from typing import Any

import msgpack


def pack(value: Any) -> bytes:
    """MessagePack as Redis's Lua reads it: that has one type for text and bytes."""
    packed: bytes = msgpack.packb(value, use_bin_type=False, buf_size=512)
    return packed


def unpack(packed: bytes) -> Any:
    return msgpack.unpackb(packed, unicode_errors="replace")
