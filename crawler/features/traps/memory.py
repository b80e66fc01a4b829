"""What is remembered of a crawl's sites: strings of bytes that grow at one end, and are forgotten from the other."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from struct import pack, unpack
from zlib import crc32

from ...frontier.tables import Write, Writes

TABLE = "traps"
HASH_BYTES = 4


def hash_of(text: str) -> int:
    """Returns the number that stands for a word, a line or a URL."""
    return crc32(text.encode(errors="replace"))


class Memory:
    """One batch's view of the table. It reads each key once, sees its own additions, and puts them in `writes`."""

    def __init__(
        self,
        read: Callable[[Sequence[bytes]], Mapping[bytes, bytes]],
        write_now: Callable[[Writes], None],
        writes: Writes,
    ) -> None:
        self._read = read
        self._write_now = write_now
        self._writes = writes
        self._values: dict[str, bytes] = {}
        self._hashes: dict[str, set[int]] = {}
        self._appends: dict[str, Write] = {}

    def load(self, keys: Iterable[str]) -> None:
        """Reads in one go those keys that it has not read yet."""
        if wanted := {key: key.encode() for key in keys if key not in self._values}:
            found = self._read(list(wanted.values()))
            self._values.update({key: found.get(raw, b"") for key, raw in wanted.items()})

    def get(self, key: str) -> bytes:
        if key not in self._values:
            self.load([key])
        return self._values[key]

    def append(self, key: str, value: bytes, most: int) -> None:
        """Adds to the end of a key's value, of which the last `most` bytes are kept."""
        self._values[key] = (self.get(key) + value)[-most:]
        if key not in self._appends:
            self._writes.append(self._appends.setdefault(key, Write("append", TABLE, key.encode())))
        write = self._appends[key]
        write.value, write.number = (write.value + value)[-most:], most

    def hashes(self, key: str) -> set[int]:
        """Returns a key's value as a set of hashes."""
        if key not in self._hashes:
            self._hashes[key] = _unpacked(self.get(key))
        return self._hashes[key]

    def add_hashes(self, key: str, hashes: Iterable[int], most: int) -> None:
        """Adds those hashes that are new to a key's set, of which the last `most` are kept."""
        known = self.hashes(key)
        if new := [each for each in dict.fromkeys(hashes) if each not in known]:
            known.update(new)
            self.append(key, _packed(new), most * HASH_BYTES)

    def latest_hashes(self, keys: Sequence[str]) -> list[set[int]]:
        """Returns each key's hashes as they are now, with what batches that are still at work have shared."""
        found = self._read([key.encode() for key in keys])
        return [_unpacked(found.get(key.encode(), b"")) for key in keys]

    def share_hashes(self, key: str, hashes: Sequence[int], most: int) -> None:
        """Adds hashes ahead of the commit, so that a batch which is repeated finds its own among them."""
        self._write_now(Writes([Write("append", TABLE, key.encode(), _packed(hashes), most * HASH_BYTES)]))


def _packed(hashes: Sequence[int]) -> bytes:
    return pack(f">{len(hashes)}I", *hashes)


def _unpacked(value: bytes) -> set[int]:
    return set(unpack(f">{len(value) // HASH_BYTES}I", value))
