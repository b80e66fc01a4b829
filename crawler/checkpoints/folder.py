"""Keeps the last two checkpoints of each name, and restores from them."""

import hashlib
import json
import logging
import tempfile
import time
from contextlib import closing
from typing import Any
from urllib.parse import quote

from ...settings.errors import BadInput, Error, NotFound
from ..common.log import log
from ..control.catalogue import latest_id, records
from ..control.crawl import Crawl
from ..frontier import keys
from ..frontier.client import RedisClient
from ..reports.status import CHECKPOINT_AT, is_spent
from .dump import dump
from .file import read_rows, write_rows
from .load import load
from .lock import locked
from .place import PARTIAL, Place

_PREVIOUS = ".previous"
_MAX_STEM = 200
_MARK = "checkpoint_of"
"""A digest of the state that was last dealt with. It is among the crawl's counters, where every beat sees it."""


def _file_of(name: str) -> str:
    stem = quote(name, safe="")
    if len(stem) > _MAX_STEM:
        stem = stem[:100] + hashlib.sha256(name.encode()).hexdigest()
    return f"{stem}.checkpoint"


def _files_of(name: str) -> list[str]:
    # The last one goes last, so that a kill in mid-removal cannot leave an older state to be restored.
    return [_file_of(name) + ending for ending in (_PREVIOUS, PARTIAL, "")]


class Checkpoints:
    """A save or a restore has connections of its own, so that it notices if Redis restarts, and repeats no command."""

    def __init__(self, place: str) -> None:
        self._place = Place(place)

    def prepare(self) -> None:
        with self._place.reporting(BadInput):
            self._place.check_writable()

    def save(self, redis: RedisClient, crawl: Crawl) -> None:
        last, started = _file_of(crawl.name), time.monotonic()
        # A local file first, so that a slow upload does not hold the crawl still.
        with self._place.reporting(), tempfile.TemporaryFile() as draft:
            with closing(RedisClient(redis.url)) as own, closing(dump(own, crawl)) as rows:
                taken_at = own.now()
                write_rows(draft, rows)
            size = draft.tell()
            draft.seek(0)
            self._place.replace(last, draft, backup=last + _PREVIOUS)
        redis.run("put", crawl=crawl.id, part="stats", field=CHECKPOINT_AT, value=str(taken_at))
        log("checkpoint-saved", crawl=crawl.name, bytes=size, seconds=round(time.monotonic() - started, 2))

    def remove(self, name: str) -> None:
        with self._place.reporting():
            for file in _files_of(name):
                self._place.remove(file)

    def keep_up(self, redis: RedisClient) -> None:
        """Saves each unfinished crawl that has changed, and removes the checkpoints of those that have ended."""
        try:
            with self._place.reporting():
                files = self._place.names()
        except Error as error:
            log("checkpoint-failed", logging.ERROR, error=error)
            return
        for crawl_id, record in records(redis):
            if is_spent(record) and files.isdisjoint(_files_of(record["name"])):
                continue
            try:
                with self._place.reporting():
                    self._keep_up_with(redis, Crawl(redis, crawl_id, record["name"]))
            except NotFound:
                pass
            except Error as error:
                log("checkpoint-failed", logging.ERROR, crawl=record["name"], error=error)

    def _keep_up_with(self, redis: RedisClient, crawl: Crawl) -> None:
        with locked(redis, crawl.name) as is_ours:
            if not is_ours or latest_id(redis, crawl.name) != crawl.id:
                return
            record = redis.crawl_record(crawl.id)
            mark = self._mark(redis, crawl, record)
            has_changed = redis.call("HGET", keys.part(crawl.id, "stats"), _MARK) != mark
            if is_spent(record):
                self.remove(crawl.name)
            elif has_changed or not self._place.has(_file_of(crawl.name)):
                self.save(redis, crawl)
                redis.run("put", crawl=crawl.id, part="stats", field=_MARK, value=mark)

    def _mark(self, redis: RedisClient, crawl: Crawl, record: dict[str, Any]) -> bytes:
        # Seeds that are added to a paused crawl change nothing but its inbox.
        state = [self._place.shown, record | {"hold": None}, redis.call("LLEN", keys.part(crawl.id, "inbox"))]
        return b"%d" % int.from_bytes(hashlib.sha256(json.dumps(state, sort_keys=True).encode()).digest()[:7])

    def restore(self, redis: RedisClient, name: str, previous: bool) -> Crawl:
        last = _file_of(name)
        # A local copy, so that what is loaded is what was checked.
        with self._place.reporting(), tempfile.TemporaryFile() as copy:
            has_previous = self._place.has(last + _PREVIOUS)
            # Only the previous one is there if the checkpointer died between its two renames.
            file = last if not previous and self._place.has(last) else last + _PREVIOUS
            if file != last and not has_previous:
                raise NotFound(f"{self._place.shown} has no {'previous ' * previous}checkpoint of {name!r}")
            self._place.read(file, copy)
            try:
                rows = read_rows(copy, f"{file} in {self._place.shown}")
            except BadInput as error:
                hint = "; --previous restores the one before" if file == last and has_previous else ""
                raise BadInput(f"{error}{hint}") from None
            with closing(RedisClient(redis.url)) as own:
                return Crawl(redis, load(own, name, rows), name)
