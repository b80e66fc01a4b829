"""Keeps the last two checkpoints of each name, and restores from them."""

import hashlib
import json
import logging
import tempfile
import time
from contextlib import closing
from typing import Any
from urllib.parse import quote

from celeriac.crawler.catalogue import latest_id, records
from celeriac.crawler.checkpoints.dump import dump
from celeriac.crawler.checkpoints.file import read_rows, write_rows
from celeriac.crawler.checkpoints.load import load
from celeriac.crawler.checkpoints.lock import locked
from celeriac.crawler.checkpoints.place import PARTIAL, Place
from celeriac.crawler.crawl import Crawl
from celeriac.crawler.events import log
from celeriac.crawler.frontier import keys
from celeriac.crawler.frontier.store import Store
from celeriac.crawler.reports.status import CHECKPOINT_AT, is_spent
from celeriac.settings.errors import BadInput, Error, NotFound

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

    def save(self, store: Store, crawl: Crawl) -> None:
        last, started = _file_of(crawl.name), time.monotonic()
        # A local file first, so that a slow upload does not hold the crawl still.
        with self._place.reporting(), tempfile.TemporaryFile() as draft:
            with closing(Store(store.url)) as own, closing(dump(own, crawl)) as rows:
                taken_at = own.now()
                write_rows(draft, rows)
            size = draft.tell()
            draft.seek(0)
            self._place.replace(last, draft, backup=last + _PREVIOUS)
        store.run("put", crawl=crawl.id, part="stats", field=CHECKPOINT_AT, value=str(taken_at))
        log("checkpoint-saved", crawl=crawl.name, bytes=size, seconds=round(time.monotonic() - started, 2))

    def remove(self, name: str) -> None:
        with self._place.reporting():
            for file in _files_of(name):
                self._place.remove(file)

    def keep_up(self, store: Store) -> None:
        """Saves each unfinished crawl that has changed, and removes the checkpoints of those that have ended."""
        try:
            with self._place.reporting():
                files = self._place.names()
        except Error as error:
            log("checkpoint-failed", logging.ERROR, error=error)
            return
        for crawl_id, record in records(store):
            if is_spent(record) and files.isdisjoint(_files_of(record["name"])):
                continue
            try:
                with self._place.reporting():
                    self._keep_up_with(store, Crawl(store, crawl_id, record["name"]))
            except NotFound:
                pass
            except Error as error:
                log("checkpoint-failed", logging.ERROR, crawl=record["name"], error=error)

    def _keep_up_with(self, store: Store, crawl: Crawl) -> None:
        with locked(store, crawl.name) as is_ours:
            if not is_ours or latest_id(store, crawl.name) != crawl.id:
                return
            record = store.crawl_record(crawl.id)
            mark = self._mark(store, crawl, record)
            has_changed = store.call("HGET", keys.part(crawl.id, "stats"), _MARK) != mark
            if is_spent(record):
                self.remove(crawl.name)
            elif has_changed or not self._place.has(_file_of(crawl.name)):
                self.save(store, crawl)
                store.run("put", crawl=crawl.id, part="stats", field=_MARK, value=mark)

    def _mark(self, store: Store, crawl: Crawl, record: dict[str, Any]) -> bytes:
        # Seeds that are added to a paused crawl change nothing but its inbox.
        state = [self._place.shown, record | {"hold": None}, store.call("LLEN", keys.part(crawl.id, "inbox"))]
        return b"%d" % int.from_bytes(hashlib.sha256(json.dumps(state, sort_keys=True).encode()).digest()[:7])

    def restore(self, store: Store, name: str, previous: bool) -> Crawl:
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
            with closing(Store(store.url)) as own:
                return Crawl(store, load(own, name, rows), name)
