"""Copies a crawl's item log to a file, each item exactly once."""

import hashlib
import os
import secrets
import stat
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any

import orjson

from ...settings.errors import BadInput, Error
from ..frontier.client import RedisClient
from ..frontier.log import Position, Subscriber, saved_cursors
from ..frontier.options import StoredOptions
from ..reports.status import is_spent, read_status
from ..sinks.protocol import Bookmark, FileSink
from ..sinks.registry import OutputChanged, check_target, is_archive, is_file, open_database, open_file
from ..sinks.remote import check_uploads
from ..sinks.targets import STDOUT

Around = Callable[[], AbstractContextManager[None]]
"""Entered for each write."""

_FILE = "file "


def _cursor_name(target: str) -> str:
    return f"{_FILE}{hashlib.sha256(os.fsencode(target)).hexdigest()[:16]}"


def is_delivered(redis: RedisClient, crawl_id: str) -> bool:
    """Whether each file that a command began for the crawl is whole."""
    cursors = saved_cursors(redis, crawl_id)
    return all(cursor.get("whole") for name, cursor in cursors.items() if name.startswith(_FILE))


def is_undelivered(redis: RedisClient, crawl_id: str, targets: Sequence[str]) -> bool:
    """Whether a crawl that has ended must be written out before another takes its name."""
    whole = {name: cursor.get("whole") for name, cursor in saved_cursors(redis, crawl_id).items()}
    if any(target != STDOUT and whole.get(_cursor_name(target)) is False for target in targets):
        return True
    # The next crawl would not report these changes again, so they go to whatever outputs there are now.
    files = [is_whole for name, is_whole in whole.items() if name.startswith(_FILE)]
    return bool(targets and files) and not any(files) and StoredOptions.read(redis, crawl_id).spec().changed_only


def _stdout_was_emptied() -> bool:
    about = os.fstat(sys.stdout.fileno())
    return stat.S_ISREG(about.st_mode) and about.st_size == 0


class Exporter:
    """The cursor is saved with the file's length. With `resume`, the file is cut back to that and written on."""

    def __init__(self, redis: RedisClient, crawl_id: str, target: str, spool_dir: Path, resume: bool) -> None:
        self._redis = redis
        self._crawl_id = crawl_id
        self._target = target
        self._spool_dir = spool_dir
        self._resume = resume
        name = _cursor_name(target) if resume else f"export {secrets.token_hex(8)}"
        self._subscriber = Subscriber(redis, crawl_id, name, Position())
        self._sink = self._reopen(saved_cursors(redis, crawl_id).get(name))
        self._save()

    def _reopen(self, saved: dict[str, int] | None) -> FileSink | None:
        """None if the file is to be written from its start."""
        if saved and not (self._target == STDOUT and _stdout_was_emptied()):
            self._subscriber.position = Position(saved["items"], saved["entry"])
            self._subscriber.check()
            if not saved["offset"]:
                return None
            with suppress(OutputChanged):
                return open_file(self._target, Bookmark(saved["offset"], saved["checksum"]), self._spool_dir)
        self._subscriber.position = Position()
        self._subscriber.check()
        return None

    def _open(self) -> FileSink | None:
        """A crawl that its worker refuses to open leaves the last one's file as it is."""
        if not self._sink and (not self._resume or self._redis.crawl_record(self._crawl_id).get("opened")):
            self._sink = open_file(self._target, Bookmark(), self._spool_dir)
        return self._sink

    def _save(self) -> None:
        self._subscriber.save(**(self._sink.flush() if self._sink else Bookmark())._asdict(), whole=False)

    def run(self, follow: bool, enough: threading.Event | None = None, around: Around = nullcontext) -> int:
        """Copies to the end of the log or, with `follow`, of the crawl or until `enough`. Returns the item count."""
        try:
            self._copy(follow, enough, around)
            # Read before the last copy, or a crawl that stops meanwhile would pass for wholly written.
            record = self._redis.crawl_record(self._crawl_id)
            self._copy(False, None, around)
            if sink := self._open():
                sink.finish(not self._resume or (is_spent(record) and not self._may_need_spool(record)))
            self._subscriber.save(whole=record["state"] == "stopped")
        finally:
            if self._sink:
                self._sink.close()
            if not self._resume:
                with suppress(Error):
                    self._subscriber.leave()
        return self._subscriber.position.items

    def _may_need_spool(self, record: dict[str, Any]) -> bool:
        """`retry` can reopen the crawl, and a trimmed log could not give the file's first items again."""
        return bool(record["trimmed_items"] and read_status(self._redis, self._crawl_id).failed)

    def _copy(self, follow: bool, enough: threading.Event | None, around: Around) -> None:
        for chunks in self._subscriber.rounds(follow):
            if (sink := self._open()) and chunks:
                with around():
                    sink.write(orjson.loads(item) for chunk in chunks for _, item in chunk.items)
                sink.archive([exchange for chunk in chunks for exchange in chunk.exchanges])
            if chunks:
                self._subscriber.position = chunks[-1].end
                self._save()
            if enough and enough.is_set():
                return


def _to_database(redis: RedisClient, crawl_id: str, target: str, follow: bool) -> int:
    subscriber, sink = Subscriber(redis, crawl_id, f"export {secrets.token_hex(8)}", Position()), open_database(target)
    try:
        subscriber.check()
        subscriber.save()
        for chunks in subscriber.rounds(follow):
            for chunk in chunks:
                if chunk.items:
                    sink.write({key: orjson.loads(item) for key, item in chunk.items})
                subscriber.position = chunk.end
                subscriber.save()
    finally:
        sink.close()
        with suppress(Error):
            subscriber.leave()
    return subscriber.position.items


def check_export(redis: RedisClient, crawl_id: str, target: str) -> str:
    target = target if target == STDOUT else check_target(target)
    if is_archive(target) and not any(map(is_archive, StoredOptions.read(redis, crawl_id).spec().output)):
        raise BadInput("only a crawl that was started with a WARC output has kept its responses")
    check_uploads(filter(is_file, [target]))
    return target


def export(redis: RedisClient, crawl_id: str, target: str, follow: bool) -> int:
    """Writes all of a crawl's items, from the first."""
    target = check_export(redis, crawl_id, target)
    if not is_file(target):
        return _to_database(redis, crawl_id, target, follow)
    with tempfile.TemporaryDirectory(prefix="celeriac-") as folder:
        return Exporter(redis, crawl_id, target, Path(folder) / "spool", resume=False).run(follow)
