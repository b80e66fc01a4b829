"""The interfaces of sinks, and the records that they are given."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

Item = dict[str, Any]


class Sink(Protocol):
    """A place for items. An id is the same when its page is repeated, so a sink that can upsert does."""

    def write(self, items: Mapping[str, Item]) -> None: ...

    def close(self) -> None: ...


class Exchange(NamedTuple):
    """A request and its response, for an archive. `body` is decompressed, and None where it was left unread."""

    url: str
    fetched_at: str
    method: str
    request_headers: list[tuple[str, str]]
    request_body: bytes | None
    status: int
    headers: list[tuple[str, str]]
    body: bytes | None


class Bookmark(NamedTuple):
    """A place in a file; by default, its start. The checksum is of the bytes just before, and shows a replaced file."""

    offset: int = 0
    checksum: int = 0


class FileSink(Protocol):
    """A file that can be opened again at any bookmark that `flush` gave, as if nothing had been written after it."""

    def write(self, items: Iterable[Item]) -> None:
        """Appends every item. They come without ids, since a page that is retried can give an id a second item."""

    def close(self) -> None: ...

    def archive(self, exchanges: Sequence[Exchange]) -> None:
        """Only an archive keeps these, and it keeps no items."""

    def flush(self) -> Bookmark:
        """Hands everything to the operating system, and returns the place to resume from."""

    def finish(self, final: bool) -> None:
        """Makes the target whole and valid. Unless `final`, what a resume needs is kept."""

    def discard(self) -> None:
        """Removes the spool, if there is one, and leaves the target as it is."""
