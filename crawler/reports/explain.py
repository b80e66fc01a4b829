"""Works out why a URL was or was not crawled, since there is no record for each URL."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence

from ..frontier import failures, inbox, keys, queued
from ..frontier.client import RedisClient
from ..frontier.entries import Entry
from ..frontier.explanation import Explanation
from ..frontier.itemless import is_itemless
from ..frontier.tables import Tables
from ..urls.resolve import host_port, split, without_login
from ..urls.seed import parse_seed
from ..urls.traps import trap
from .view import view_of

_REFUSALS = ("depth", "rejected")
_NO_ITEM = "it gave no item: the rules or the spider made none of it, or a pipeline dropped them"
_DOUBT = "under Bloom dedup this is not sure: the filter may take a URL for another, and keeps no refusals"


class Explainer:
    def __init__(self, redis: RedisClient, crawl_id: str, url: str) -> None:
        self._id = crawl_id
        self._url = without_login(parse_seed(url))[0]
        self._redis = redis.shard_of_url(self._url)
        self._origin = split(self._url)[0]
        self._crawl, self._features = view_of(self._redis, crawl_id)
        self._url = self._crawl.resolve(self._url) or self._url
        self._fragment = "".join(url.strip().partition("#")[1:])
        self._seen = self._crawl.seen
        self._fingerprint = self._seen.fingerprint(self._url)

    def explain(self) -> Explanation:
        found, seen_as = self._listed(), None
        if not found:
            # The first of these that has the URL explains it: a link that is too deep to crawl may still be checked.
            seen_in = (
                self._seen_in(self._redis, ["page", *_REFUSALS, *self._features.kinds]) or self._refused_elsewhere()
            )
            if self._is_open() if set(seen_in) - set(_REFUSALS) else self._is_in_inbox():
                return Explanation(self._url, "queued")
            # The commit that took it out of the queue may have come since the first look.
            if not (found := self._listed()):
                found = self._from_seen_set(seen_as := next(iter(seen_in), None))
        for explain in self._features.explain:
            found = explain(found, seen_as)
        if found.outcome == "stored" and is_itemless(Tables(self._redis, self._id, ""), self._fingerprint):
            return dataclasses.replace(found, detail=", ".join(filter(None, [_NO_ITEM, found.detail])))
        is_guess = self._seen.bloom and (seen_as or found.outcome == "unseen")
        return dataclasses.replace(found, detail=_DOUBT, certain=False) if is_guess else found

    def _seen_in(self, shard: RedisClient, kinds: Sequence[str]) -> list[str]:
        asked = [self._seen.key(self._fingerprint, each) for each in kinds]
        return list(itertools.compress(kinds, shard.run("is_seen", crawl=self._id, keys=asked)))

    def _refused_elsewhere(self) -> list[str]:
        """A refusal is noted on the shard of the page that had the link."""
        others = () if self._seen.bloom else (shard for shard in self._redis.shards if shard is not self._redis)
        return [seen_as for shard in others for seen_as in self._seen_in(shard, _REFUSALS)]

    def _listed(self) -> Explanation | None:
        """Looks the URL up among the failures, skips and redirects: first as it is spelled, then in any spelling."""
        # A missing anchor is listed with its fragment.
        for key in (*map(self._seen.of_spelling, (self._url + self._fragment, self._url)), self._fingerprint):
            for part in ("failures", "skips"):
                if listing := self._redis.call("HGET", keys.part(self._id, part), key):
                    failure = failures.read(listing)[0]
                    return Explanation(
                        self._url, "failed" if part == "failures" else "skipped", failure.reason, detail=failure.error
                    )
        # A crawl that was moved to a cluster keeps its earlier redirects on the home shard.
        shards = dict.fromkeys([self._redis, self._redis.home])
        targets = (shard.call("HGET", keys.part(self._id, "redirects"), self._fingerprint) for shard in shards)
        target = next(filter(None, targets), None)
        return Explanation(self._url, "redirected", target=target[8:].decode()) if target else None

    def _is_in_inbox(self) -> bool:
        deliveries = inbox.read(self._redis.home, self._id)
        urls = (url for each in deliveries for url in (*each.seeds, *(request.url for request in each.requests)))
        return any(self._seen.fingerprint(without_login(url)[0]) == self._fingerprint for url in urls)

    def _open_entries(self) -> Iterator[bytes]:
        """Yields the origin's entries that have no outcome yet. It looks twice, since an entry may move meanwhile."""
        redis, origin = self._redis, self._origin.encode() + b" "
        for _ in range(2):
            yield from queued.in_line(redis, self._id, self._origin)
            others = itertools.chain(queued.leased(redis, self._id), queued.put_off(redis, self._id))
            yield from (entry for entry in others if entry.startswith(origin))

    def _is_open(self) -> bool:
        return any(self._seen.fingerprint(Entry.url_of(raw)) == self._fingerprint for raw in self._open_entries())

    def _from_seen_set(self, seen_as: str | None) -> Explanation:
        """Explains a URL that is listed nowhere, by the part of the seen set that has it."""
        if seen_as == "page":
            return Explanation(self._url, "stored")
        if seen_as == "depth":
            detail = f"it is more than {self._crawl.spec.max_depth} links from a seed"
            return Explanation(self._url, "skipped", "depth", detail=detail)
        if seen_as == "rejected":
            return Explanation(self._url, "skipped", "rejected", detail="check_url refused it")
        reason, detail = self._rule_against() or (None, "no link that the crawl could follow leads to it")
        return Explanation(self._url, "skipped" if reason else "unseen", reason, detail=detail)

    def _rule_against(self) -> tuple[str, str] | None:
        crawl, url = self._crawl, self._url
        if not crawl.scope.holds(url):
            return "scope", f"it is outside the crawl's scope ({crawl.spec.scope}), or its include and exclude patterns"
        if why := trap(url):
            return "trap", why
        if not crawl.guard.allows_written(*host_port(self._origin)):
            return "private-address", "its address is private, and in no network that the crawl allows"
        robots = None if crawl.spec.ignore_robots else crawl.robots.rules(self._origin)
        return ("robots", why) if robots and (why := crawl.robots.refusal(robots, url)) else None
