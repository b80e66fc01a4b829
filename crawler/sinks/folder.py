"""The folder of `--files`, local or behind an fsspec URL. A file appears in it whole, or not at all."""

import hashlib
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import BinaryIO
from urllib.parse import unquote, urlsplit

from ...settings.errors import BadInput, near_miss
from ...settings.secrets import redact
from .errors import OutputFailed, cannot_write
from .remote import connect
from .targets import file_systems, scheme_of

_UNSAFE = re.compile(r"[^\w.-]+")
_SUFFIX = re.compile(r"(?<=.)(\.tar)?\.[a-z0-9]{1,10}$", re.IGNORECASE | re.ASCII)
_NAME_BYTES = 150
_NOTE_ATTRIBUTE, _NOTES = "user.celeriac", ".celeriac"


def check_folder(target: str) -> str:
    """Returns `target` in a form that means the same in any working directory, or raises BadInput."""
    scheme = scheme_of(target)
    if scheme in ("", "file", "local"):
        text = target.partition("://")[2] if scheme else target
        if not text.strip() or "\0" in text:
            raise BadInput(f"files: {target!r} is no name for a folder")
        path = os.path.abspath(os.path.expanduser(text))  # noqa: PTH100, PTH111
        if os.path.isfile(path):  # noqa: PTH113
            raise BadInput(f"files: {target} is a file, not a folder")
        return path
    if scheme in ("http", "https") or scheme not in file_systems():
        hint = near_miss(scheme, file_systems() - {"http", "https"})
        raise BadInput(redact(f"files: {target} is neither a folder nor the URL of a file store{hint}"))
    return target


def path_for(url: str, name: str | None = None, suffix: str = "") -> str:
    """Returns the path inside the folder for a URL's file, such as `shop.example/list-5f0c1d9e2b7a4c68.pdf`.

    `name` takes the place of the URL's last segment, and `suffix` that of its extension. Whatever they hold, the path
    stays inside the folder. The digits are a hash of the whole URL, so no other URL's file has that path.
    """
    parts = urlsplit(url)
    last = _safe(re.split(r"[/\\]", name or unquote(parts.path).rstrip("/"))[-1])
    own = match[0] if (match := _SUFFIX.search(last)) else ""
    stem = _shortened(last.removesuffix(own)) or "index"
    digest = hashlib.sha256(url.encode(errors="replace")).hexdigest()[:16]
    return f"{_shortened(_safe(parts.hostname or '')) or 'host'}/{stem}-{digest}{_UNSAFE.sub('_', suffix) or own}"


def _safe(name: str) -> str:
    return _UNSAFE.sub("_", name).strip("._-")


def _shortened(name: str) -> str:
    return name.encode()[:_NAME_BYTES].decode(errors="ignore")


class Folder:
    """Writes files into a checked target, from any number of threads. Every failure is an OutputFailed."""

    def __init__(self, target: str) -> None:
        self._target = target
        self._root = None if scheme_of(target) else Path(target)

    def save(self, path: str, data: bytes) -> None:
        """Writes a file at a path that `path_for` gave. Only an earlier file of the same URL is replaced."""
        with self.writing(), self.new_draft() as draft:
            draft.write(data)
            self.publish(draft, path)

    def new_draft(self) -> BinaryIO:
        """Returns an open file that has no name, so nothing is left of it once it is closed or its process dies."""
        with self.writing():
            if self._root:
                self._root.mkdir(parents=True, exist_ok=True)
                # Only Linux can give such a file a name later, and not on every file system.
                with suppress(AttributeError, OSError):
                    return os.fdopen(os.open(self._root, os.O_TMPFILE | os.O_RDWR, 0o666), "w+b")
            return tempfile.TemporaryFile(dir=self._root)

    def publish(self, draft: BinaryIO, path: str) -> None:
        """Puts a finished draft at `path`, in one step."""
        # The name is fixed, so the next try reuses what a kill left.
        hidden = str(PurePosixPath(path).with_name(f".{PurePosixPath(path).name}.partial"))
        with self.writing():
            draft.seek(0)
            if self._root:
                _publish_here(draft, self._root / hidden, self._root / path)
                return
            system, root = connect(self._target)
            system.makedirs(f"{root}/{path}".rpartition("/")[0], exist_ok=True)
            with system.open(f"{root}/{hidden}", "wb") as out:
                shutil.copyfileobj(draft, out)
            system.mv(f"{root}/{hidden}", f"{root}/{path}")

    def check_writable(self) -> None:
        if self._root:
            self.new_draft().close()
            return
        self.save(probe := f".probe-{secrets.token_hex(4)}", b"")
        # A login that may upload need not be allowed to delete.
        with suppress(Exception):
            system, root = connect(self._target)
            system.rm_file(f"{root}/{probe}")

    def read(self, path: str) -> bytes | None:
        """Returns a small file's content, or None if it cannot be read."""
        with suppress(Exception):
            if self._root:
                return (self._root / path).read_bytes()
            system, root = connect(self._target)
            with system.open(f"{root}/{path}", "rb") as file:
                return bytes(file.read())
        return None

    def holds(self, path: str, size: int, sha256: str) -> bool:
        """Tells whether a file is still as it was saved. Of a remote one, only the size is compared."""
        with suppress(Exception):
            if self._root:
                with (self._root / path).open("rb") as file:
                    return hashlib.file_digest(file, "sha256").hexdigest() == sha256
            system, root = connect(self._target)
            return bool(system.size(f"{root}/{path}") == size)
        return False

    def set_note(self, url: str, path: str, note: bytes) -> None:
        """Keeps a note about a URL's file: as an extended attribute if `note_on` can find that, or in a hidden file."""
        if self._root and path == path_for(url):
            with suppress(AttributeError, OSError):
                os.setxattr(self._root / path, _NOTE_ATTRIBUTE, note)
                return
        self.save(f"{_NOTES}/{path_for(url)}", note)

    def note_on(self, url: str) -> bytes | None:
        if self._root:
            with suppress(AttributeError, OSError):
                return os.getxattr(self._root / path_for(url), _NOTE_ATTRIBUTE)
        return self.read(f"{_NOTES}/{path_for(url)}")

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Raises any error as OutputFailed. Each file system has its own, whose text may hold the URL's password."""
        try:
            yield
        except OutputFailed:
            raise
        except Exception as error:
            raise OutputFailed(cannot_write(self._target, error)) from None


def _publish_here(draft: BinaryIO, hidden: Path, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    os.fsync(draft.fileno())
    hidden.unlink(missing_ok=True)
    try:
        try:
            # With a descriptor, Python makes the system call that follows the link to the open file.
            os.link(f"/proc/self/fd/{draft.fileno()}", hidden, src_dir_fd=draft.fileno())
        except OSError:
            with hidden.open("xb") as out:
                shutil.copyfileobj(draft, out)
                out.flush()
                os.fsync(out.fileno())
        hidden.replace(path)
    finally:
        hidden.unlink(missing_ok=True)
