"""Keeps the last two checkpoints of each name, and restores from them."""

import hashlib
import json
import logging
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from urllib.parse import quote

from ...settings.errors import BadInput, Error, NotFound
from ..common.log import log
from ..control.catalogue import latest_id, records
from ..control.crawl import Crawl
from ..control.deletions import Deletion, forget_deletion, read_deletions, record_folder
from ..frontier import keys
from ..frontier.client import RedisClient
from ..frontier.spread import pieces_of
from ..reports.status import CHECKPOINT_AT, has_ended
from .dump import dump
from .file import read_rows, write_rows
from .load import load
from .lock import LIFE, locked
from .storage import PARTIAL, Storage

_PREVIOUS = ".previous"
_MAX_STEM = 200
_DIGEST = "checkpoint_of"
"""The counter that holds a digest of the state that was last saved, so that every beat can tell if it has changed."""
_BOOKKEEPING = "hold", "counted_at", "share", "sampled", "sampled_bytes", "backlog_limit", "allowed"
"""The fields of a crawl's record that change even while it is paused."""


def _file_of(name: str) -> str:
    stem = quote(name, safe="")
    if len(stem) > _MAX_STEM:
        stem = stem[:100] + hashlib.sha256(name.encode()).hexdigest()
    return f"{stem}.checkpoint"


def _files_of(name: str) -> list[str]:
    # The last one goes last, so that a kill in mid-removal cannot leave an older state to be restored.
    return [_file_of(name) + ending for ending in (_PREVIOUS, PARTIAL, "")]


@contextmanager
def _logging_failure(name: str) -> Iterator[None]:
    """Logs a failure with one crawl's checkpoints, so that the other crawls still get their turn."""
    try:
        yield
    except NotFound:
        pass
    except Error as error:
        log("checkpoint-failed", logging.ERROR, crawl=name, error=error)


class Checkpoints:
    """The checkpoints in one folder.

    A save or a restore has connections of its own, so that it notices if Redis restarts, and repeats no command.
    """

    def __init__(self, folder: str) -> None:
        self._storage = Storage(folder)

    def prepare(self) -> None:
        with self._storage.reporting(BadInput):
            self._storage.check_writable()

    def save(self, redis: RedisClient, crawl: Crawl) -> None:
        last, started = _file_of(crawl.name), time.monotonic()
        record_folder(redis, crawl.id, self._storage.address)
        # A local file first, so that a slow upload does not hold the crawl still.
        with self._storage.reporting(), tempfile.TemporaryFile() as draft:
            with closing(RedisClient(redis.url)) as own, closing(dump(own, crawl)) as rows:
                taken_at = own.now()
                write_rows(draft, rows)
            size = draft.tell()
            draft.seek(0)
            self._storage.replace(last, draft, backup=last + _PREVIOUS)
        redis.run("put", crawl=crawl.id, part="stats", field=CHECKPOINT_AT, value=str(taken_at))
        log("checkpoint-saved", crawl=crawl.name, bytes=size, seconds=round(time.monotonic() - started, 2))

    def remove(self, name: str) -> None:
        with self._storage.reporting():
            for file in _files_of(name):
                self._storage.remove(file)

    def remove_deleted(self, redis: RedisClient, deletion: Deletion, wait: float = 0) -> bool | None:
        """Removes a deleted crawl's checkpoints. Returns whether there were any, or None if its name is locked."""
        with locked(redis, deletion.name, wait) as is_held, self._storage.reporting():
            if not is_held:
                return None
            if redis.call("EXISTS", keys.CRAWL + deletion.crawl_id):  # it has been restored
                return False
            previous, unfinished, last = _files_of(deletion.name)
            # The name's files may be those of a later crawl, or of an earlier one that was lost with Redis.
            own = [file for file in (previous, last) if self._crawl_id_in(file) == deletion.crawl_id]
            for file in (unfinished, *own):
                self._storage.remove(file)
            return bool(own)

    def _crawl_id_in(self, file: str) -> str | None:
        """Returns None if the file is missing or damaged."""
        with tempfile.TemporaryFile() as copy, suppress(BadInput):
            if self._storage.has(file):
                self._storage.read(file, copy)
                return str(next(read_rows(copy, file))[0])
        return None

    def keep_up(self, redis: RedisClient) -> None:
        """Saves each unfinished crawl that has changed, and removes the checkpoints of ended and deleted ones."""
        try:
            for deletion in read_deletions(redis):
                with _logging_failure(deletion.name):
                    if self.remove_deleted(redis, deletion) is not None:
                        forget_deletion(redis, deletion.crawl_id)
            with self._storage.reporting():
                files = self._storage.names()
        except Error as error:
            log("checkpoint-failed", logging.ERROR, error=error)
            return
        for crawl_id, record in records(redis):
            if has_ended(record) and files.isdisjoint(_files_of(record["name"])):
                continue
            with _logging_failure(record["name"]), self._storage.reporting():
                self._update(redis, Crawl(redis, crawl_id, record["name"]))

    def _update(self, redis: RedisClient, crawl: Crawl) -> None:
        with locked(redis, crawl.name) as is_held:
            if not is_held or latest_id(redis, crawl.name) != crawl.id:
                return
            record = redis.crawl_record(crawl.id)
            digest = self._digest(redis, crawl)
            has_changed = redis.call("HGET", keys.part(crawl.id, "stats"), _DIGEST) != digest
            if has_ended(record):
                self.remove(crawl.name)
            elif has_changed or not self._storage.has(_file_of(crawl.name)):
                self.save(redis, crawl)
                redis.run("put", crawl=crawl.id, part="stats", field=_DIGEST, value=digest)

    def _digest(self, redis: RedisClient, crawl: Crawl) -> bytes:
        # Seeds that are added to a paused crawl change nothing but its inbox.
        records = [piece.record | dict.fromkeys(_BOOKKEEPING) for piece in pieces_of(redis, crawl.id)]
        state = [self._storage.shown, records, redis.call("LLEN", keys.part(crawl.id, "inbox"))]
        return b"%d" % int.from_bytes(hashlib.sha256(json.dumps(state, sort_keys=True).encode()).digest()[:7])

    def restore(self, redis: RedisClient, name: str, previous: bool) -> Crawl:
        last = _file_of(name)
        # A local copy, so that what is loaded is what was checked.
        with self._storage.reporting(), tempfile.TemporaryFile() as copy:
            has_previous = self._storage.has(last + _PREVIOUS)
            # Only the previous one is there if the checkpointer died between its two renames.
            file = last if not previous and self._storage.has(last) else last + _PREVIOUS
            if file != last and not has_previous:
                raise NotFound(f"{self._storage.shown} has no {'previous ' * previous}checkpoint of {name!r}")
            self._storage.read(file, copy)
            read = partial(read_rows, copy, f"{file} in {self._storage.shown}")
            try:
                read()
            except BadInput as error:
                hint = "; --previous restores the one before" if file == last and has_previous else ""
                raise BadInput(f"{error}{hint}") from None
            with closing(RedisClient(redis.url)) as own:
                crawl = Crawl(redis, load(own, name, read), name)
        forget_deletion(redis, crawl.id)
        record_folder(redis, crawl.id, self._storage.address)
        return crawl


def remove_deleted_now(redis: RedisClient, deletion: Deletion) -> None:
    """Removes a deleted crawl's checkpoints without beat. A folder that is on another machine is left to it."""
    if deletion.folder and Checkpoints(deletion.folder).remove_deleted(redis, deletion, wait=LIFE + 1):
        forget_deletion(redis, deletion.crawl_id)
