"""Copies a crawl's item log to a file, each item exactly once, or to a database."""

import itertools
import logging
import os
import secrets
import stat
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from ...settings.errors import BadInput, Error
from ..common.log import log
from ..frontier import memory
from ..frontier.client import RedisClient
from ..frontier.crawl_record import CrawlRecord
from ..frontier.log import Chunk, Position, RolledBack, Subscriber, position_of, saved_cursors
from ..frontier.options import StoredOptions
from ..reports.status import has_ended, read_status
from ..reports.verdict import exit_status
from ..sinks.errors import OutputChanged
from ..sinks.files import can_be_cut, grows_in_place, has_content, open_file, target_key
from ..sinks.protocol import Bookmark, FileSink, Sink
from ..sinks.registry import check_target, is_archive, is_file, keeps_responses, open_database
from ..sinks.remote import check_uploads
from ..sinks.targets import STDOUT
from ..sinks.unused import unused_parameters
from .repeats import Repeats

_FILE = "file "
"""Starts the name of a file's cursor in the log."""


class Exported(NamedTuple):
    items: int
    kept: bool = False
    """The target still holds an earlier crawl's result, since this one has too few items to replace it."""


def read_min_items(redis: RedisClient, crawl_id: str) -> int | None:
    """Returns the crawl's `min_items`. A spider's own value is known once a worker has opened the crawl."""
    return StoredOptions.read(redis, crawl_id).spec().min_items


def is_delivered(redis: RedisClient, crawl_id: str) -> bool:
    """Whether each file that a command began for the crawl is whole."""
    cursors = saved_cursors(redis, crawl_id)
    return all(cursor.get("whole") for name, cursor in cursors.items() if name.startswith(_FILE))


def needs_completing(redis: RedisClient, crawl_id: str, targets: Sequence[str]) -> bool:
    """Whether a crawl that has ended must be written out before another takes its name."""
    whole = {name: cursor.get("whole") for name, cursor in saved_cursors(redis, crawl_id).items()}
    if any(target != STDOUT and whole.get(_FILE + target_key(target)) is False for target in targets):
        return True
    # The next crawl would not report these changes again, so they go to whatever outputs there are now.
    files = [is_whole for name, is_whole in whole.items() if name.startswith(_FILE)]
    return bool(targets and files) and not any(files) and StoredOptions.read(redis, crawl_id).spec().changed_only


def _stdout_was_emptied() -> bool:
    about = os.fstat(sys.stdout.fileno())
    return stat.S_ISREG(about.st_mode) and about.st_size == 0


class Exporter:
    """Writes one file.

    The log's cursor is saved with the file's length. With `resume`, the file is cut back to that and written on.
    An earlier crawl's file is kept, and the new content waits in a spool, until there are `min_items` items or the
    crawl has ended by itself with exit status 0, which `fail_on` helps to decide.
    """

    def __init__(
        self, redis: RedisClient, crawl_id: str, target: str, spool_dir: Path, resume: bool, fail_on: Sequence[str] = ()
    ) -> None:
        self._redis = redis
        self._crawl_id = crawl_id
        self._target = target
        self._spool_dir = spool_dir
        self._resume = resume
        self._fail_on = fail_on
        name = _FILE + target_key(target) if resume else f"export {secrets.token_hex(8)}"
        self._subscriber = Subscriber(redis, crawl_id, name, Position())
        self._sink: FileSink | None = None
        self._keeps_old_file = has_content(target)
        self._repeats = None if can_be_cut(target) else Repeats()
        saved = saved_cursors(redis, crawl_id).get(name)
        if saved and not (target == STDOUT and _stdout_was_emptied()):
            self._reopen(saved)
        self._subscriber.check()
        self._save()

    def _reopen(self, cursor: dict[str, Any]) -> None:
        """Reopens the file at a saved cursor. If it has been changed since, it is to be written from its start."""
        self._subscriber.position = position_of(cursor)
        self._subscriber.check()
        if not cursor["offset"]:
            return
        # A cursor from before `min_items` has replaced a file that grows in place, but perhaps no other.
        keeping = cursor.get("keeping", self._keeps_old_file and not grows_in_place(self._target))
        bookmark = Bookmark(cursor["offset"], cursor["checksum"])
        try:
            self._sink = open_file(self._target, bookmark, self._spool_dir, keeping)
        except OutputChanged:
            self._subscriber.position = Position()
            return
        is_there, self._keeps_old_file = self._keeps_old_file, keeping
        if keeping and not is_there:
            self._replace_old_file()

    def _open(self) -> FileSink:
        self._sink = self._sink or open_file(self._target, Bookmark(), self._spool_dir, self._keeps_old_file)
        return self._sink

    def _save(self) -> None:
        bookmark = self._sink.flush() if self._sink else Bookmark()
        self._subscriber.save(**bookmark._asdict(), keeping=self._keeps_old_file, whole=False)

    def run(
        self,
        follow: bool,
        stop: threading.Event | None = None,
        around_write: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> Exported:
        """Copies to the end of the log or, with `follow`, until the crawl stops or `stop` is set."""
        try:
            while True:
                try:
                    self._copy_all(follow, stop, around_write)
                    break
                except RolledBack:
                    self._go_back()
        finally:
            if self._sink:
                self._sink.close()
            if not self._resume:
                with suppress(Error):
                    self._subscriber.leave()
        return Exported(0 if self._keeps_old_file else self._subscriber.position.items, self._keeps_old_file)

    def _copy_all(
        self, follow: bool, stop: threading.Event | None, around_write: Callable[[], AbstractContextManager[None]]
    ) -> None:
        self._copy(follow, stop, around_write)
        # Read before the last copy, or a crawl that stops meanwhile would pass for wholly written.
        record = self._redis.crawl_record(self._crawl_id)
        self._copy(False, None, around_write)
        self._complete_file(record)
        self._subscriber.save(keeping=self._keeps_old_file, whole=record["state"] == "stopped")

    def _go_back(self) -> None:
        """Cuts the file back to what the log still has. What has gone into a pipe is recognised when it comes again."""
        cursor = self._subscriber.rewind()
        if self._repeats:
            self._repeats.expect_after(self._subscriber.position)
            return
        if self._sink:
            self._sink.close()
        self._sink, self._subscriber.position = None, Position()
        if cursor:
            self._reopen(cursor)
        self._subscriber.check()

    def _new_items(self, chunk: Chunk) -> Iterable[tuple[str, bytes]]:
        return itertools.compress(chunk.items, self._repeats.new_in(chunk)) if self._repeats else chunk.items

    def _copy(
        self, follow: bool, stop: threading.Event | None, around_write: Callable[[], AbstractContextManager[None]]
    ) -> None:
        for chunks in self._subscriber.rounds(follow):
            if any(chunk.items or chunk.exchanges for chunk in chunks):
                # Any other file is replaced in one step, when it is finished.
                if self._keeps_old_file and grows_in_place(self._target) and self._has_enough(chunks[-1].end.items):
                    self._replace_old_file()
                with around_write():
                    self._open().write(orjson.loads(item) for chunk in chunks for _, item in self._new_items(chunk))
                self._open().archive([exchange for chunk in chunks for exchange in chunk.exchanges])
            if chunks:
                self._subscriber.position = chunks[-1].end
                self._save()
            if stop and stop.is_set():
                return

    def _has_enough(self, items: int) -> bool:
        min_items = read_min_items(self._redis, self._crawl_id)
        return items >= (1 if min_items is None else min_items)

    def _replace_old_file(self) -> None:
        """Lets the earlier file go. One that grows in place gets what has been spooled, and is then written on."""
        self._keeps_old_file = False
        if (spool := self._sink) and grows_in_place(self._target):
            spool.finish(final=False)
            spool.close()
            self._sink = open_file(self._target, spool.flush(), self._spool_dir)
            # Before the spool goes, so that a kill at any point leaves a cursor that fits one of the two.
            self._save()
            spool.discard()

    def _complete_file(self, record: CrawlRecord) -> None:
        """Finishes the new file, unless the crawl has done too badly to replace the old one."""
        status = read_status(self._redis, self._crawl_id)
        min_items = read_min_items(self._redis, self._crawl_id)
        # A webhook says nothing about the items, and may yet arrive.
        status.warnings[:] = [warning for warning in status.warnings if warning.kind != "webhook"]
        went_well = record["state"] == "stopped" and exit_status(status, min_items, self._fail_on) == 0
        # A crawl that its worker has refused to open writes no file.
        has_begun = record.get("opened") or not self._resume
        has_enough = has_begun and self._has_enough(self._subscriber.position.items)
        if self._keeps_old_file and (has_enough or (went_well and has_ended(record))):
            self._replace_old_file()
        # `retry` can reopen the crawl, and a trimmed log could not give the file's first items again.
        may_be_trimmed = record["trimmed_items"] or memory.has_limit(self._redis)
        final = not self._resume or (has_ended(record) and not (may_be_trimmed and status.failed))
        if not self._keeps_old_file and (went_well or has_begun or self._sink):
            self._open().finish(final)
        elif final and self._sink:
            self._sink.discard()


def _to_database(redis: RedisClient, crawl_id: str, target: str, follow: bool) -> int:
    subscriber = Subscriber(redis, crawl_id, f"export {secrets.token_hex(8)}", Position())
    spec = StoredOptions.read(redis, crawl_id).spec()
    try:
        with closing(open_database(target, spec.table, spec.key)) as sink:
            subscriber.check()
            subscriber.save()
            while True:
                try:
                    return _upsert_all(subscriber, sink, follow)
                except RolledBack:
                    subscriber.rewind()
    finally:
        with suppress(Error):
            subscriber.leave()


def _upsert_all(subscriber: Subscriber, sink: Sink, follow: bool) -> int:
    for chunks in subscriber.rounds(follow):
        for chunk in chunks:
            if chunk.items:
                sink.write({key: orjson.loads(item) for key, item in chunk.items})
            subscriber.position = chunk.end
            subscriber.save()
    return subscriber.position.items


def check_export(redis: RedisClient, crawl_id: str, target: str) -> str:
    """Returns the target as `export` takes it, or raises BadInput if the crawl cannot be written there."""
    target = check_target(target)
    if is_archive(target) and not keeps_responses(StoredOptions.read(redis, crawl_id).spec()):
        raise BadInput("only a crawl that was started with a WARC output or --assets has kept its responses")
    for warning in unused_parameters(target):
        log("option-unused", logging.WARNING, warning=warning)
    check_uploads(filter(is_file, [target]))
    return target


def export(redis: RedisClient, crawl_id: str, target: str, follow: bool) -> Exported:
    """Writes all of a crawl's items, from the first, to a checked target."""
    if not is_file(target):
        return Exported(_to_database(redis, crawl_id, target, follow))
    with tempfile.TemporaryDirectory(prefix="celeriac-") as folder:
        return Exporter(redis, crawl_id, target, Path(folder) / "spool", resume=False).run(follow)
