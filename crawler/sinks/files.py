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
from .remote import may_have_content, upload
from .targets import STDOUT, scheme_of


def target_key(target: str) -> str:
    """Returns a short name for a target, which shows no password."""
    return hashlib.sha256(os.fsencode(target)).hexdigest()[:16]


def grows_in_place(target: str) -> bool:
    """Whether a checked target is written as items arrive, rather than made from a spool when the crawl stops."""
    return not scheme_of(target) and not (format_of(target) or Format).spooled


def can_be_cut(target: str) -> bool:
    """Whether what was written to a checked target can be taken back, which it cannot from a pipe or a terminal."""
    return target != STDOUT and not (grows_in_place(target) and is_stream(Path(target)))


def has_content(target: str) -> bool:
    """Whether a checked target is a file that holds something. A pipe or a device holds nothing."""
    if scheme_of(target):
        return may_have_content(target)
    path = Path(target)
    return target != STDOUT and path.is_file() and path.stat().st_size > 0


def open_file(target: str, start: Bookmark, spool_dir: Path, keep: bool = False) -> FileSink:
    """Opens a checked target at a bookmark that `flush` gave, or afresh at an empty one.

    With `keep`, a file of any format stays as it is until `finish`.
    """
    if target == STDOUT:
        return DirectFile(target, TerminalLines() if sys.stdout.isatty() else Format(), Journal.of_stdout(start))
    form = (format_of(target) or Format)()
    if scheme_of(target):
        return RemoteFile(target, form, start, spool_dir)
    if form.spooled or keep:
        return SpooledFile(target, form, start, spool_dir)
    return DirectFile(target, form, Journal.open(Path(target), start, target))


class DirectFile:
    """Appends to the target itself."""

    def __init__(self, target: str, form: Format, journal: Journal) -> None:
        self._target = target
        self._format = form
        self._journal = journal
        if not journal.offset:
            try:
                journal.append(form.header(Path(target).name))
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

    def discard(self) -> None:
        pass

    def close(self) -> None:
        self._journal.close()


class SpooledFile(DirectFile):
    """Appends to a local spool, from which `finish` makes the target."""

    def __init__(self, target: str, form: Format, start: Bookmark, spool_dir: Path) -> None:
        self._spool = spool_dir / f"{target_key(target)}.spool"
        name = f"{target} (through its spool in {spool_dir})"
        if not start.offset:
            with writing(name):
                spool_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        super().__init__(target, form, Journal.open(self._spool, start, name))

    def finish(self, final: bool) -> None:
        super().finish(final)
        with writing(self._target):
            self._publish()
        if final:
            self.discard()

    def discard(self) -> None:
        with writing(self._target):
            self._spool.unlink(missing_ok=True)
        # The folder stays while the crawl's other outputs have spools in it.
        with suppress(OSError):
            self._spool.parent.rmdir()

    def _publish(self) -> None:
        path = Path(self._target)
        if not self._format.spooled:
            # Into the file itself, which may be linked, mounted or followed by a reader.
            shutil.copyfile(self._spool, path)
            return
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
    """Appends to a local spool, and uploads the target in `finish`."""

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
