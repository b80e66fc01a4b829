"""Reads the tree that `re` parses a pattern into: to tell how slow it can be, and to rewrite it for `regex`.

The `regex` library reads some syntax differently, and has its own idea of letters, spaces and case. So `re` says which
characters each part of the pattern takes, and `regex` gets a pattern in which nothing is left to interpret.
"""

import functools
import math
import re
import sys
from array import array
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any

_NEVER = "(?!)"
_TYPE_FLAGS = re.ASCII | re.UNICODE
_CHARACTER_FLAGS = _TYPE_FLAGS | re.IGNORECASE | re.DOTALL
_CHARACTERS = ("LITERAL", "NOT_LITERAL", "ANY", "IN")
_LEAVES = (*_CHARACTERS, "AT")


class PatternTree:
    def __init__(self, source: str, flags: int) -> None:
        self._nodes = _parser.parse(source, flags)

    def most_steps(self, length: int) -> float:
        """Returns a bound on how often a search may backtrack in a text of that length."""
        return length * _ways(self._nodes, length)

    def size_in_regex(self) -> int:
        """Returns about how many bytes `regex` needs for it. That library writes each counted repeat out in full."""
        return _size(self._nodes, self._nodes.state.flags)

    def for_regex(self) -> str:
        """Returns a pattern that means the same to `regex`, in its version 1 syntax."""
        return _translate(self._nodes, self._nodes.state.flags)


def _ways(nodes: Any, length: int) -> float:
    return math.prod(_ways_of_node(str(kind), value, length) for kind, value in nodes)


def _ways_of_node(kind: str, value: Any, length: int) -> float:
    match kind:
        case "BRANCH":
            return sum(_ways(branch, length) for branch in value[1])
        case "SUBPATTERN" | "ASSERT" | "ASSERT_NOT":
            return _ways(value[-1], length)
        case "MAX_REPEAT" | "MIN_REPEAT" if value[1] == 1:
            return _ways(value[2], length) + 1
        case "MAX_REPEAT" | "MIN_REPEAT" if len(value[2]) == 1 and str(value[2][0][0]) in _CHARACTERS:
            return float(min(value[1], length) + 1)
    return 1.0 if kind in _LEAVES else math.inf


def _size(part: Any, flags: int) -> int:
    """Measures a tree, or all the trees that stand somewhere in a node's value."""
    if not isinstance(part, _parser.SubPattern):
        return sum(_size(each, flags) for each in part) if isinstance(part, tuple | list) else 0
    total = 0
    for kind, value in part:
        copies = value[0] + 1 if str(kind).endswith("_REPEAT") else 1
        total += 200 + copies * (4 * len(_node(kind, value, flags)) if str(kind) in _LEAVES else _size(value, flags))
    return total


def _translate(nodes: Any, flags: int) -> str:
    return "".join(_node(kind, value, flags) for kind, value in nodes)


def _node(kind: Any, value: Any, flags: int) -> str:
    """Writes one node of the tree that `re` has parsed."""
    match str(kind):
        case "LITERAL" if not flags & re.IGNORECASE:
            return _escape(value)
        case "LITERAL" | "NOT_LITERAL" | "ANY" | "IN":
            return _character(kind, tuple(value) if isinstance(value, list) else value, flags & _CHARACTER_FLAGS)
        case "AT":
            return _anchor(str(value), flags)
        case "BRANCH":
            return f"(?:{'|'.join(_translate(branch, flags) for branch in value[1])})"
        case "SUBPATTERN":
            group, added, removed, inside = value
            flags = ((flags & ~_TYPE_FLAGS if added & _TYPE_FLAGS else flags) | added) & ~removed
            return f"({'' if group else '?:'}{_translate(inside, flags)})"
        case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT" as name:
            least, most, inside = value
            manner = {"MIN_REPEAT": "?", "POSSESSIVE_REPEAT": "+"}.get(name, "")
            return f"(?:{_translate(inside, flags)}){{{least},{'' if most == _parser.MAXREPEAT else most}}}{manner}"
        case "ATOMIC_GROUP":
            return f"(?>{_translate(value, flags)})"
        case "ASSERT" | "ASSERT_NOT" as name:
            return f"(?{'<' * (value[0] < 0)}{'=' if name == 'ASSERT' else '!'}{_translate(value[1], flags)})"
        case "GROUPREF":
            return f"(?{'i-f' * bool(flags & re.IGNORECASE)}:\\g<{value}>)"
        case "GROUPREF_EXISTS":
            return f"(?({value[0]}){_translate(value[1], flags)}|{_translate(value[2] or (), flags)})"
        case "FAILURE":
            return _NEVER
    raise ValueError(f"celeriac does not know a pattern's {kind}")


def _anchor(name: str, flags: int) -> str:
    if "BOUNDARY" in name:
        word = _translate(_parser.parse(r"\w"), flags & _TYPE_FLAGS)
        if name == "AT_BOUNDARY":
            return f"(?(?<={word})(?!{word})|(?={word}))"
        in_empty_text = "" if re.search(r"\B", "") else r"(?!\A\Z)"  # Python 3.14 changed this
        return f"{in_empty_text}(?(?<={word})(?={word})|(?!{word}))"
    if flags & re.MULTILINE and not name.endswith("STRING"):
        return r"(?<![^\n])" if name == "AT_BEGINNING" else r"(?![^\n])"
    return {"AT_END": r"(?=\n?\Z)", "AT_END_STRING": r"\Z"}.get(name, r"\A")


@functools.lru_cache(1024)
def _character(kind: Any, value: Any, flags: int) -> str:
    """Writes a set of just those characters that the node takes in `re`."""
    state = _parser.State()
    state.flags = flags
    one = _parser.SubPattern(state, [(kind, value)])
    runs = _compiler.compile(_parser.SubPattern(state, [(_parser.MAX_REPEAT, (1, _parser.MAXREPEAT, one))]))
    spans = [match.span() for match in runs.finditer(_all_characters())]
    ranges = [f"{_escape(start)}-{_escape(end - 1)}" for start, end in spans]
    low = sum(start < 0x80 for start, _ in spans)
    if len(ranges) - low < 10:
        return f"[{''.join(ranges)}]" if ranges else _NEVER
    # The ranges are tried in turn, and \w has hundreds. This spares ASCII characters all but the first few.
    return f"[{''.join(ranges[:low])}[[^\\x00-\\x7f]&&[{''.join(ranges[low:])}]]]"


@functools.cache
def _all_characters() -> str:
    return array("I", range(sys.maxunicode + 1)).tobytes().decode(f"utf-32-{sys.byteorder[0]}e", "surrogatepass")


def _escape(code: int) -> str:
    return f"\\U{code:08x}"
