"""The folder that holds each name's last two checkpoints."""

import hashlib
import logging
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import fsspec

from celeriac.crawler.catalogue import latest_id, records
from celeriac.crawler.checkpoints.dump import dump, load
from celeriac.crawler.checkpoints.file import read_rows, write_rows
from celeriac.crawler.crawl import Crawl
from celeriac.crawler.events import log
from celeriac.crawler.frontier.store import Store
from celeriac.crawler.reports.status import CHECKPOINT_AT, is_spent
from celeriac.settings.errors import BadInput, Error, NotFound
from celeriac.settings.secrets import fill, redact

_PREVIOUS = ".previous"
_MAX_STEM = 200


class Checkpoints:
    def __init__(self, place: str) -> None:
        self._shown = redact(place)
        self._saved: dict[str, str] = {}
        with self._reporting(BadInput):
            self._files, self._root = fsspec.url_to_fs(fill(place))

    @contextmanager
    def _reporting(self, kind: type[Error] = Error) -> Iterator[None]:
        try:
            yield
        except Error:
            raise
        except Exception as error:  # each file system raises its own library's errors
            raise kind(redact(f"cannot use {self._shown} for checkpoints: {error}")) from None

    def prepare(self) -> None:
        with self._reporting(BadInput):
            self._files.makedirs(self._root, exist_ok=True)

    def _path(self, name: str) -> str:
        stem = quote(name, safe="")
        if len(stem) > _MAX_STEM:
            stem = stem[:100] + hashlib.sha256(name.encode()).hexdigest()
        return f"{self._root}/{stem}.checkpoint"

    def save(self, store: Store, crawl: Crawl) -> None:
        path, started = self._path(crawl.name), time.monotonic()
        # A local file first, so that a slow upload does not hold the crawl still.
        with self._reporting(), tempfile.NamedTemporaryFile(prefix="celeriac-") as draft:
            write_rows(draft, dump(store, crawl))
            draft.flush()
            self._upload(Path(draft.name), f"{path}.partial")
            if self._files.exists(path):
                self._files.mv(path, path + _PREVIOUS)
            self._files.mv(f"{path}.partial", path)
            size = draft.tell()
        store.run("put", crawl=crawl.id, part="stats", field=CHECKPOINT_AT, value=str(store.now()))
        log("checkpoint-saved", crawl=crawl.name, bytes=size, seconds=round(time.monotonic() - started, 2))

    def _upload(self, source: Path, path: str) -> None:
        self._files.makedirs(self._root, exist_ok=True)
        if "file" not in self._files.protocol:
            self._files.put_file(str(source), path)
            return
        shutil.copy(source, path)  # with the draft's mode, since cookies are in it
        with Path(path).open("rb") as copy:
            os.fsync(copy.fileno())

    def remove(self, name: str) -> None:
        with self._reporting():
            for path in (self._path(name) + ending for ending in (_PREVIOUS, ".partial", "")):
                if self._files.exists(path):
                    self._files.rm_file(path)

    def keep_up(self, store: Store) -> None:
        """Saves each unfinished crawl that has changed, and removes the checkpoints of those that have ended."""
        before, self._saved = self._saved, {}
        for crawl_id, record in records(store):
            crawl, mark = Crawl(store, crawl_id, record["name"]), repr(sorted(record.items()))
            try:
                if before.get(crawl_id) != mark and latest_id(store, crawl.name) == crawl_id:
                    self.remove(crawl.name) if is_spent(record) else self.save(store, crawl)
                self._saved[crawl_id] = mark
            except NotFound:
                pass
            except Error as error:
                log("checkpoint-failed", logging.ERROR, crawl=crawl.name, error=error)

    def restore(self, store: Store, name: str, previous: bool) -> Crawl:
        last = self._path(name)
        with self._reporting():
            has_previous = self._files.exists(last + _PREVIOUS)
            # Only the previous one is there if the checkpointer died between its two renames.
            path = last + _PREVIOUS if previous or not self._files.exists(last) else last
            if path != last and not has_previous:
                raise NotFound(f"{self._shown} has no {'previous ' * previous}checkpoint of {name!r}")
            with self._files.open(path, "rb") as file:
                try:
                    rows = read_rows(file, path)
                except BadInput as error:
                    hint = "; --previous restores the one before" if has_previous and path == last else ""
                    raise BadInput(f"{error}{hint}") from None
                return load(store, rows)
