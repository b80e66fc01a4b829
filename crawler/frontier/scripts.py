"""Puts each Lua script together with the prelude."""

import hashlib
from functools import cache
from pathlib import Path

from . import keys

_LUA = Path(__file__).with_name("lua")
_PRELUDE = ("records", "gate", "circuit", "queue", "seen", "admit", "log", "batches", "lifecycle")


@cache
def load(name: str) -> tuple[str, str]:
    shebang, body = (_LUA / f"{name}.lua").read_text("utf-8").split("\n", 1)
    prelude = [(_LUA / "prelude" / f"{part}.lua").read_text("utf-8") for part in _PRELUDE]
    source = "\n".join([shebang, keys.for_lua(), *prelude, body])
    return hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest(), source
