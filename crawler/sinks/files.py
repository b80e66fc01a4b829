"""File sinks: written in place where the target can be cut, and through a local spool where it cannot."""

import hashlib
import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from .errors import writing
from .formats import Format, TerminalLines, format_of
from .journal import Journal, is_stream
from .protocol import Bookmark, Exchange, FileSink, Item
from .remote import upload
from .targets import STDOUT, scheme_of


def open_file(target: str, start: Bookmark, spool_dir: Path) -> FileSink:
    """Opens a checked target at a bookmark that `flush` gave, or afresh at an empty one."""
    if target == STDOUT:
        return DirectFile(target, TerminalLines() if sys.stdout.isatty() else Format(), Journal.of_stdout(start))
    form = (format_of(target) or Format)()
    if scheme_of(target):
        return RemoteFile(target, form, start, spool_dir)
    if form.spooled:
        return SpooledFile(target, form, start, spool_dir)
    return DirectFile(target, form, Journal.at(Path(target), start, target))


class DirectFile:
    def __init__(self, target: str, form: Format, journal: Journal) -> None:
        self._target = target
        self._format = form
        self._journal = journal
        if not journal.offset:
            try:
                journal.append(form.opening(Path(target).name))
            except BaseException:
                journal.close()
                raise

    def write(self, items: Iterable[Item]) -> None:
        self._journal.append(self._format.items(items))

    def archive(self, exchanges: Sequence[Exchange]) -> None:
        self._journal.append(self._format.exchanges(exchanges))

    def flush(self) -> Bookmark:
        return self._journal.bookmark

    def finish(self, final: bool) -> None:
        if not self._journal.offset:
            self._journal.append(self._format.empty())

    def close(self) -> None:
        self._journal.close()


class SpooledFile(DirectFile):
    def __init__(self, target: str, form: Format, start: Bookmark, spool_dir: Path) -> None:
        self._spool = spool_dir / f"{hashlib.sha256(os.fsencode(target)).hexdigest()[:16]}.spool"
        self._removed = False
        name = f"{target} (through its spool in {spool_dir})"
        if not start.offset:
            with writing(name):
                spool_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        super().__init__(target, form, Journal.at(self._spool, start, name))

    def finish(self, final: bool) -> None:
        if self._removed:
            return
        super().finish(final)
        with writing(self._target):
            self._publish()
            if final:
                self._spool.unlink()
                self._removed = True
                # It stays while the crawl's other outputs have spools in it.
                with suppress(OSError):
                    self._spool.parent.rmdir()

    def _publish(self) -> None:
        path = Path(self._target)
        if is_stream(path):
            with path.open("wb") as out:
                self._format.convert(self._spool, out)
            return
        # A link is written through, not replaced.
        path = path.resolve()
        # The name is fixed, so the next try reuses what a kill left.
        draft = path.with_name(f".{self._spool.stem}.partial")
        try:
            with draft.open("wb") as out:
                if path.exists():
                    shutil.copymode(path, draft)
                self._format.convert(self._spool, out)
                out.flush()
                # The spool, which is the only other copy, may be removed next.
                os.fsync(out.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


class RemoteFile(SpooledFile):
    def _publish(self) -> None:
        if not self._format.spooled:
            upload(self._spool, self._target)
            return
        draft = self._spool.with_suffix(".partial")
        try:
            with draft.open("wb") as out:
                self._format.convert(self._spool, out)
            upload(draft, self._target)
        finally:
            draft.unlink(missing_ok=True)
