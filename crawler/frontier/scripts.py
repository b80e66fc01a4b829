"""Builds the source that Redis runs for each script in `lua/`.

Redis has no `require`, and runs a script's whole source on every call. So each script is given just the definitions
from `lua/lib/` that it uses, directly or through others, as locals. A definition is a top-level statement that
starts with `function NAME` or `NAME =`, with or without `local`. Names such as `keys.AGENDA` become their values.
Lua allows only 200 locals in one scope, so the same goes for constants that are numbers, and a definition that only
one other uses is put in a block with that one.
"""

import hashlib
import re
import threading
from collections import Counter
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path
from typing import NamedTuple

from . import keys

LUA = Path(__file__).with_name("lua")

_DEFINITION = re.compile(r"(?:local )?(?:function )?(?!end\b)(\w+)")
_NUMBER = re.compile(r"local ([A-Z_]+) = ([\d.*^ ]*\d)(?: --.*)?")
_CONSTANT = re.compile(r"(?<![\w.'\"])[A-Z][A-Z_]+\b")
# Only a variable's name is captured. The other branches pass over comments, strings, fields and table keys.
_VARIABLE = re.compile(r"""--.*|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|\.\.|[.:]\w+|\{\w+ =|(\w+)""")


class Line(NamedTuple):
    place: str
    """The file and the line's number in it, such as `lua/lib/gate.lua:12`."""
    text: str


lines_by_digest: dict[str, list[Line]] = {}
"""The lines of each script that has been loaded."""


_building = threading.Lock()


@cache
def load(name: str) -> tuple[str, str]:
    """Returns the SHA-1 digest by which Redis knows a script, and its source."""
    with _building:  # all of a new worker's slots ask at once
        return _build(name)


@cache
def _build(name: str) -> tuple[str, str]:
    shebang, *body = _read(LUA / f"{name}.lua")
    lines = [shebang, *_prelude(body), *body]
    numbers = {found[1]: found[2] for line in lines if (found := _NUMBER.fullmatch(line.text))}
    lines = [line for line in lines if not _NUMBER.fullmatch(line.text)]
    source = _CONSTANT.sub(lambda word: f"({numbers[word[0]]})" if word[0] in numbers else word[0], _text(lines))
    source = re.sub(r"\bkeys\.([A-Z]\w*)\b", lambda key: _literal(getattr(keys, key[1])), source)
    digest = hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest()
    lines_by_digest[digest] = lines
    return digest, source


def locate(message: str) -> str:
    """Rewrites an error from Redis so that it names our files and lines, and not those of the built source."""
    script = re.search(r" script: (\w{40}), on", message)
    if not script or not (lines := lines_by_digest.get(script[1])):
        return message
    message = message.replace(script[0], f" (in {lines[0].place.removesuffix(':1')}) at").removesuffix(".")
    return re.sub(r"@?user_script:(\d+)", lambda number: lines[int(number[1]) - 1].place, message)


@cache
def library() -> dict[str, list[Line]]:
    """Returns the lines of each definition in `lua/lib/`, by its name."""
    definitions: dict[str, list[Line]] = {}
    for path in sorted(LUA.glob("lib/*.lua")):
        current: list[Line] = []
        for place, text in _read(path):
            if start := _DEFINITION.match(text):
                if start[1] in definitions:
                    raise ValueError(f"{place} defines {start[1]}, as {definitions[start[1]][0].place} does")
                current = definitions[start[1]] = [Line(place, "local " + text.removeprefix("local "))]
            elif text and not text.startswith("--"):
                current.append(Line(place, text))
    return definitions


def _prelude(lines: list[Line]) -> list[Line]:
    """Returns the library's definitions that some lines need, each after those that it needs itself."""
    needs: dict[str, list[str]] = {}
    pending = _library_names(lines)
    while pending:
        if (name := pending.pop()) not in needs:
            needs[name] = _needs_of(name)
            pending += needs[name]
    uses = Counter(name for names in (_library_names(lines), *needs.values()) for name in names)
    prelude: dict[str, list[Line]] = {}
    for name in TopologicalSorter(needs).static_order():
        (place, head), *rest = prelude[name] = library()[name]
        if helpers := [line for other in needs[name] if uses[other] == 1 for line in prelude.pop(other)]:
            own = [Line(place, head.removeprefix("local ")), *rest]
            prelude[name] = [Line(place, f"local {name} do"), *helpers, *own, Line(place, "end")]
    return [line for definition in prelude.values() for line in definition]


@cache
def _needs_of(name: str) -> list[str]:
    return [other for other in _library_names(library()[name]) if other != name]


def _library_names(lines: list[Line]) -> list[str]:
    return sorted(library().keys() & _VARIABLE.findall(_text(lines)))


def _read(path: Path) -> list[Line]:
    file = path.relative_to(LUA.parent).as_posix()
    return [Line(f"{file}:{number}", text) for number, text in enumerate(path.read_text("utf-8").splitlines(), 1)]


def _text(lines: list[Line]) -> str:
    return "\n".join(line.text for line in lines)


def _literal(value: str | int | tuple[str, ...]) -> str:
    if isinstance(value, keys.Key):  # the script's first key is what all of its shard's keys start with
        return f"(KEYS[1] .. {value.removeprefix(keys.PREFIX)!r})"
    return "{" + ", ".join(map(repr, value)) + "}" if isinstance(value, tuple) else repr(value)
