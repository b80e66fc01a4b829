"""Files behind an fsspec URL, such as s3://bucket/items.csv."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ...settings.errors import BadInput, Error
from ...settings.secrets import fill
from .errors import OutputFailed, cannot_write
from .targets import scheme_of

_PROBE = ".celeriac-probe"


def connect(url: str) -> tuple[Any, str]:
    """Returns the URL's file system and its path there, with this process's secrets filled in."""
    import fsspec

    # A cached connection may have timed out, or be in use by another thread.
    system, path = fsspec.url_to_fs(fill(url), skip_instance_cache=True)
    return system, path.rstrip("/")


@contextmanager
def _connected(url: str, error_class: type[Error] = OutputFailed) -> Iterator[tuple[Any, str]]:
    """Yields what `connect` returns, and raises any failure as `error_class`."""
    try:
        yield connect(url)
    except Exception as error:
        # Each file system raises its own library's errors, whose text may hold the URL's password.
        raise error_class(cannot_write(url, error)) from None


def upload(source: Path, url: str) -> None:
    with _connected(url) as (system, path):
        system.put_file(str(source), path)


def may_have_content(url: str) -> bool:
    """Returns False only if the remote file is known to be missing or empty. A login may be unable to look."""
    with suppress(OutputFailed), _connected(url) as (system, path):
        try:
            return bool(system.size(path) != 0)
        except FileNotFoundError:
            return False
    return True


def check_uploads(files: Iterable[str]) -> None:
    """Raises BadInput unless an empty file can be uploaded beside each remote one, which is itself not touched."""
    for url in files:
        # An HTTP upload is a request to one URL, which has no folder to try another file in.
        if scheme_of(url) not in ("", "http", "https"):
            with tempfile.NamedTemporaryFile() as empty, _connected(url, BadInput) as (system, path):
                system.put_file(empty.name, path + _PROBE)
                # A login that may upload need not be allowed to delete.
                with suppress(Exception):
                    system.rm_file(path + _PROBE)
