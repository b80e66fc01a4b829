"""A crawl's keys as rows, and back. Each row is a command small enough not to hold Redis up."""

import itertools
import time
from collections.abc import Iterator
from typing import Any

from celeriac.crawler.catalogue import latest_id
from celeriac.crawler.crawl import Crawl
from celeriac.crawler.frontier import keys
from celeriac.crawler.frontier.memory import MEMORY_DAYS
from celeriac.crawler.frontier.store import Store, unpack, wrong_format
from celeriac.crawler.reports.status import is_spent
from celeriac.settings.errors import BadInput, Unavailable

_HOLD_MS = 5000
_PART = 1000
_STRING_PART = 1 << 20
_DRAFT_LIFE = 3600
_COMMANDS = ("HSET", "ZADD", "SADD", "RPUSH", "APPEND", "XADD")

Command = tuple[str, list[Any]]


def _flat(pairs: Any) -> list[Any]:
    return list(itertools.chain.from_iterable(pairs))


def _commands(store: Store, key: str) -> Iterator[Command]:
    kind = store.call("TYPE", key)
    if kind == b"hash":
        fields = store.scan(key)
        while part := _flat(itertools.islice(fields, _PART // 2)):
            yield "HSET", part
    elif kind == b"zset":
        for start in range(0, store.call("ZCARD", key), _PART):
            # Unshaped, the reply is each member and then its score. Backwards, it is what ZADD takes.
            yield "ZADD", store.call("ZRANGE", key, start, start + _PART - 1, "WITHSCORES")[::-1]
    elif kind == b"set":
        yield "SADD", list(store.call("SMEMBERS", key))
    elif kind == b"list":
        yield from (("RPUSH", [store.call("LINDEX", key, index)]) for index in range(store.call("LLEN", key)))
    elif kind == b"string":
        for start in range(0, store.call("STRLEN", key), _STRING_PART):
            yield "APPEND", [store.call("GETRANGE", key, start, start + _STRING_PART - 1)]
    elif kind == b"stream":
        after = b"-"
        while entries := store.call("XRANGE", key, after, "+", "COUNT", 16):
            yield from (("XADD", [entry_id, *_flat(fields.items())]) for entry_id, fields in entries)
            after = b"(" + entries[-1][0]


def dump(store: Store, crawl: Crawl) -> Iterator[Any]:
    """Holds the crawl still while it is read. The first row is its id and its record."""
    hold = store.run("freeze", crawl=crawl.id, previous=0, life=_HOLD_MS)
    if not hold:
        raise Unavailable(f"another checkpoint of {crawl.name} is being taken")
    renewed = time.monotonic()
    try:
        yield crawl.id, store.call("GET", keys.CRAWL + crawl.id)
        batches = [keys.BATCH + each.decode() for each in store.call("SMEMBERS", keys.part(crawl.id, "batches"))]
        for key in (*(keys.part(crawl.id, part) for part in keys.PARTS), *batches, keys.MEMORY + crawl.name):
            for command, values in _commands(store, key):
                yield command, key, values
                if time.monotonic() - renewed > 1 and hold:
                    hold = store.run("freeze", crawl=crawl.id, previous=hold, life=_HOLD_MS)
                    renewed = time.monotonic()
    finally:
        was_held = hold and store.run("freeze", crawl=crawl.id, previous=hold, life=0)
    if not was_held:
        raise Unavailable(f"{crawl.name} moved on while its checkpoint was being taken")


def load(store: Store, rows: Iterator[Any]) -> Crawl:
    crawl_id, packed = next(rows)
    record = unpack(packed)
    name = record["name"]
    if record["format"] != keys.FORMAT:
        raise wrong_format(crawl_id)
    store.check_server()
    other = latest_id(store, name)
    if store.call("EXISTS", keys.CRAWL + crawl_id) or (other and not is_spent(store.crawl_record(other))):
        raise BadInput(f"this Redis still has the crawl {name}; to go back to its checkpoint, delete it first")
    filled = set()
    for command, key, values in rows:
        is_memory = key == keys.MEMORY + name
        if command not in _COMMANDS or not (is_memory or key.startswith((keys.part(crawl_id, ""), keys.BATCH))):
            raise BadInput(f"the checkpoint of {name} holds what is no part of a crawl")
        if key not in filled:
            store.call("UNLINK", key)  # what a restore that was cut short has left
        store.call(command, key, *values)
        if key not in filled:
            filled.add(key)
            store.call("EXPIRE", key, MEMORY_DAYS * 86400 if is_memory else _DRAFT_LIFE)
    store.run("restore", crawl=crawl_id, record=packed)
    return Crawl(store, crawl_id, name)
