"""New URLs on their way into the frontier, in the shape that `admit` takes them."""

from collections.abc import Iterator
from typing import Any

from ..urls.domains import domain_of
from ..urls.resolve import host_port
from .entries import Entry
from .packing import pack
from .seen import SeenKeys

PART_SIZE = 1000
"""URLs in one script call: about 10 ms of Redis's time."""
_GROUP_SIZE = PART_SIZE // 4
_GROUP_COST = 8

Part = dict[str, Any]


class Found:
    """Collects URLs into parts. All but the last may be admitted ahead of the commit, and so more than once."""

    def __init__(self, seen: SeenKeys, levelled: bool) -> None:
        self._seen = seen
        self._levelled = levelled
        self._size = 0
        self._forced: list[dict[str, Any]] = []
        self.parts: list[Part] = []
        self._start_part()

    def _start_part(self) -> None:
        self._size = 0
        self.parts.append({"groups": [], "marks": {}, "refused": [], "skips": {}, "referrers": []})

    def _part(self, size: int = 1) -> Part:
        if self._size >= PART_SIZE:
            self._start_part()
        self._size += size
        return self.parts[-1]

    def add(self, like: Entry, origin: str, paths: list[str], **flags: bool) -> None:
        """Adds an origin's URLs, each an entry `like` that one. The flags are `force`, `revive` and `outside`."""
        seen, method, body = self._seen, like.request.method, like.asks
        shared = {
            "domain": domain_of(host_port(origin)[0]),
            "origin": origin,
            "order": like.order(self._levelled),
            **flags,
        }
        for start in range(0, len(paths), _GROUP_SIZE):
            some = paths[start : start + _GROUP_SIZE]
            keys = [seen.fingerprint(origin + path, method, body) for path in some]
            group = shared | {"paths": some, "rest": like.details(origin, some), "listed": keys[0]}
            if (seen.bloom or like.kind != "page") and not flags.get("revive"):
                keys = [seen.key(key, like.kind) for key in keys]
            groups = self._forced if flags.get("force") else self._part(len(some) + _GROUP_COST)["groups"]
            groups.append(group | {"keys": keys})

    def mark(self, mark: str, value: str = "") -> None:
        self._part()["marks"][mark] = value

    def refuse(self, url: str, reason: str) -> None:
        """Remembers a refusal that no rule could work out later. A Bloom filter has no room to spare for that."""
        if not self._seen.bloom:
            self._part()["refused"].append(self._seen.key(self._seen.fingerprint(url), reason))

    def skip(self, fingerprint: bytes, listing: bytes) -> None:
        self._part()["skips"][fingerprint] = listing

    def refer(self, url: str, referrer: str) -> None:
        self._part()["referrers"].append(self._seen.fingerprint(url) + referrer.encode())

    def take_parts(self) -> list[Part]:
        """What has been collected so far, but for the forced URLs."""
        taken, self.parts = self.parts, []
        self._start_part()
        return taken

    def finish(self) -> list[Part]:
        """Forced URLs skip the seen set, so they go in the last part, which is admitted once."""
        self.parts[-1]["groups"] += self._forced
        return self.parts


def split_overflow(last: Part) -> tuple[Part, list[dict[str, Any]]]:
    """The last part as its commit takes it: what one script can admit, and the rest in packed parts."""
    shares: list[list[dict[str, Any]]] = [[]]
    size = 0
    for group in last.get("groups", ()):
        if size >= PART_SIZE and group.get("force"):
            shares.append([])
            size = 0
        shares[-1].append(group)
        size += len(group["paths"]) + _GROUP_COST
    overflow = [
        {"packed": pack({"groups": share}), "size": sum(len(group["paths"]) for group in share)} for share in shares[1:]
    ]
    return last | {"groups": shares[0]}, overflow


def admitted(part: Part, verdicts: bytes) -> Iterator[tuple[Entry, bool]]:
    """Each entry of a part, and whether it was new."""
    answers = iter(verdicts)
    for group in part["groups"]:
        for path in group["paths"]:
            yield Entry.from_details(group["origin"], path, group["rest"]), next(answers) == ord("1")
