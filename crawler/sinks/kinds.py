"""Sorts JSON values by the type of column that holds them exactly."""

from enum import Enum, auto

import orjson


class Kind(Enum):
    BOOLEAN = auto()
    # An integer that a double holds exactly.
    INTEGER = auto()
    # One that needs a signed 64-bit integer.
    LONG = auto()
    HUGE = auto()
    FLOAT = auto()
    TEXT = auto()
    NESTED = auto()


def kind_of(value: object) -> Kind:
    """Returns the kind of any JSON value but None."""
    if isinstance(value, str):
        return Kind.TEXT
    if isinstance(value, bool):
        return Kind.BOOLEAN
    if isinstance(value, int):
        if abs(value) <= 2**53:
            return Kind.INTEGER
        return Kind.LONG if -(2**63) <= value < 2**63 else Kind.HUGE
    return Kind.FLOAT if isinstance(value, float) else Kind.NESTED


def json_text(value: object) -> str:
    return orjson.dumps(value).decode()
