"""The keys under which URLs are claimed in the seen set."""

import hashlib
import math
import struct
from collections.abc import Callable, Iterable

from ...settings.errors import BadInput
from ...settings.spec import Spec
from ..urls.canonical import Canonicalizer
from ..urls.resolve import split
from .entries import Entry

_MAX_BITS = 2**32  # the length of a Redis string


class Bloom:
    """pybloom-live's sizing and hashes, over a bitmap in Redis. Its own class would allocate the bitmap here."""

    def __init__(self, capacity: int, error_rate: float) -> None:
        from pybloom_live.pybloom import make_hashfuncs

        self.capacity = capacity
        self.slices = math.ceil(math.log2(1 / error_rate))
        self.bits_per_slice = math.ceil(capacity * abs(math.log(error_rate)) / (self.slices * math.log(2) ** 2))
        self.bits = self.slices * self.bits_per_slice
        if self.bits > _MAX_BITS:
            raise BadInput(
                f"expected_urls: {capacity:,} URLs at an error rate of {error_rate} need more than the 512 MiB "
                "that a Redis bitmap holds; lower the one or raise the other"
            )
        self._hashes: Callable[[str], Iterable[int]] = make_hashfuncs(self.slices, self.bits_per_slice)[0]
        self._format = struct.Struct(f">{self.slices}I")

    def positions(self, fingerprint: bytes) -> bytes:
        hashes = self._hashes(fingerprint.hex())
        return self._format.pack(*(i * self.bits_per_slice + bit for i, bit in enumerate(hashes)))

    def error_rate_at(self, count: int) -> float:
        return float((1 - math.exp(-count / self.bits_per_slice)) ** self.slices)


class SeenKeys:
    """A key is a fingerprint, which under Bloom dedup is followed by its bits."""

    def __init__(self, spec: Spec) -> None:
        canonicalizer = Canonicalizer(spec.ignore_params, spec.keep_trailing_slash)
        self.canonical, self.fingerprint = canonicalizer.canonical, canonicalizer.fingerprint
        self.bloom = Bloom(spec.expected_urls, spec.error_rate) if spec.dedup == "bloom" else None

    def of_entry(self, entry: Entry) -> bytes:
        """Returns the fingerprint that an entry's outcome is listed under."""
        return self.fingerprint(entry.request.url, entry.request.method, entry.identity)

    def of_revisit(self, entry: Entry) -> bytes:
        """Returns the key that a URL's second visit claims."""
        return self.key(self.of_entry(entry), f"{entry.kind} again {''.join(split(entry.request.url))}")

    def spelling(self, url: str) -> int:
        """Numbers the ways to write one URL: 1 for a trailing slash, plus 2 if it is not canonical in other ways."""
        page, mark, query = url.partition("?")
        if not mark and "%" not in page and ";" not in page:
            return int(page[-1] == "/")
        canonical, _, canonical_query = self.canonical(url).partition("?")
        return (page[-1] == "/") + 2 * ((page.rstrip("/"), query) != (canonical.rstrip("/"), canonical_query))

    def of_spelling(self, url: str) -> bytes:
        """Returns a fingerprint of the URL just as it is written."""
        return hashlib.blake2b(url.encode(), digest_size=8, person=b"spelling").digest()

    def key(self, fingerprint: bytes, space: str = "page") -> bytes:
        """Returns the key in one `space` of the seen set, so that checking a link does not use up the visit to it."""
        if space != "page":
            fingerprint = hashlib.blake2b(fingerprint + space.encode(), digest_size=8).digest()
        return fingerprint + self.bloom.positions(fingerprint) if self.bloom else fingerprint
