"""A folder, on this machine or behind an fsspec URL, whose files are whole or absent."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import IO

import fsspec
from fsspec.implementations.local import LocalFileSystem

from ...settings.errors import BadInput, Error
from ...settings.secrets import fill, redact

PARTIAL = ".partial"


def _sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Storage:
    def __init__(self, url: str) -> None:
        self.shown = redact(url)
        with self.reporting(BadInput):
            self._files, self._root = fsspec.url_to_fs(fill(url), use_listings_cache=False)
        self._is_local = isinstance(self._files, LocalFileSystem)
        self.address = redact(self._root) if self._is_local else self.shown
        """Names the folder from any working directory, and holds no password."""

    @contextmanager
    def reporting(self, kind: type[Error] = Error) -> Iterator[None]:
        """Raises a file system's failure as `kind`, in one line that names the folder."""
        try:
            yield
        except Error:
            raise
        except Exception as error:  # each file system raises its own library's errors
            raise kind(redact(f"cannot use {self.shown} for checkpoints: {error}")) from None

    def _path(self, name: str) -> str:
        return f"{self._root}/{name}"

    def check_writable(self) -> None:
        probe = self._path(secrets.token_hex(8) + PARTIAL)
        self._files.makedirs(self._root, exist_ok=True)
        self._files.pipe_file(probe, b"")
        self._files.rm_file(probe)

    def names(self) -> set[str]:
        try:
            return {PurePosixPath(path).name for path in self._files.ls(self._root, detail=False)}
        except FileNotFoundError:
            return set()

    def has(self, name: str) -> bool:
        return bool(self._files.exists(self._path(name)))

    def read(self, name: str, into: IO[bytes]) -> None:
        with self._files.open(self._path(name), "rb") as file:
            shutil.copyfileobj(file, into)

    def replace(self, name: str, source: IO[bytes], backup: str) -> None:
        """Writes the file `name`. The one that it replaces becomes `backup`."""
        path, partial = self._path(name), self._path(name + PARTIAL)
        self._files.makedirs(self._root, exist_ok=True)
        try:
            self._write(partial, source)
        except Exception:
            with suppress(Exception):
                self.remove(name + PARTIAL)
            raise
        if self.has(name):
            self.remove(backup)  # not every file system renames over a file
            self._files.mv(path, self._path(backup))
        self._files.mv(partial, path)
        if self._is_local:
            _sync(self._root)

    def _write(self, path: str, source: IO[bytes]) -> None:
        if self._is_local:
            Path(path).touch(0o600)  # cookies are in it
        with self._files.open(path, "wb") as file:
            shutil.copyfileobj(source, file)
        if self._is_local:
            _sync(path)

    def remove(self, name: str) -> None:
        if self.has(name):
            self._files.rm_file(self._path(name))
