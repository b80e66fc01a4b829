"""The cache's folder. Each response is one file, named by a hash of its request, and holds nothing of that request."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

import msgspec

from ....settings.errors import BadInput
from ...common.zstd import zstd
from ...frontier.packing import Record, decode, encode


class Saved(Record):
    """A response as a fetcher gave it."""

    status: int
    headers: list[tuple[str, str]]
    body: bytes | None = None
    """None if it was not read."""
    cut_at: int | None = None
    """The size cap that the body reached, if it did."""
    url: str | None = None
    served: "Saved | None" = None
    screenshot: bytes | None = None
    """These three are for a page that a browser drew. It has a `url` if an action led to another."""


class Store:
    """Any number of processes may use one folder at once."""

    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)

    def check(self) -> None:
        """Makes the folder. Raises BadInput if there is none that can be read."""
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise BadInput(f"cache: {self._folder} cannot be used as a folder: {error.strerror}") from None

    def _path(self, host: str, key: str) -> Path:
        return self._folder / (host.replace(":", "-").strip(".")[:200] or "host") / key[:2] / key

    def get(self, host: str, key: str) -> Saved | None:
        """Returns None also for a file that is damaged."""
        with suppress(OSError, EOFError, zstd.ZstdError, msgspec.MsgspecError):
            return decode(zstd.decompress(self._path(host, key).read_bytes()), Saved)
        return None

    def put(self, host: str, key: str, saved: Saved) -> None:
        """Writes the file in one step, readable only by its owner."""
        path = self._path(host, key)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".", delete=False) as draft:
                try:
                    draft.write(zstd.compress(encode(saved)))
                    draft.flush()
                    Path(draft.name).replace(path)
                except OSError:
                    os.unlink(draft.name)  # noqa: PTH108
                    raise
        except OSError as error:
            raise BadInput(f"cache: cannot write to {self._folder}: {error.strerror}") from None
