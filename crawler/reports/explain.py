"""Why a URL was or was not crawled. There is no record for each URL: this works it out."""

import dataclasses
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from ..fetching.guard import Guard
from ..frontier import failures, inbox, keys, queued
from ..frontier.client import RedisClient
from ..frontier.entries import Entry
from ..frontier.grants import Grants, trust_grant
from ..frontier.memory import is_missing
from ..frontier.options import StoredOptions
from ..frontier.robots import RobotsCache
from ..frontier.seen import SeenKeys
from ..middlewares.headers import agents
from ..urls.resolve import host_port, split, without_login
from ..urls.scope import Scope
from ..urls.seed import parse_seed
from ..urls.traps import trap

Outcome = Literal["stored", "queued", "redirected", "failed", "skipped", "unseen"]

_SPACES = ("page", "sitemap", "depth", "rejected", "check")
"""The first that has a URL explains it: a link that is too deep to crawl is still checked."""
_QUEUED_SPACES = ("page", "sitemap", "check")
_DOUBT = "under Bloom dedup this is not sure: the filter may take a URL for another, and keeps no refusals"


@dataclass(frozen=True)
class Explanation:
    url: str
    outcome: Outcome
    reason: str | None = None
    target: str | None = None
    """Where it redirected."""
    detail: str | None = None
    certain: bool = True


class Explainer:
    def __init__(self, redis: RedisClient, crawl_id: str, url: str) -> None:
        self._redis = redis
        self._id = crawl_id
        self._url = without_login(parse_seed(url))[0]
        self._origin = split(self._url)[0]
        self._spec = StoredOptions.read(redis, crawl_id).spec()
        self._seen = SeenKeys(self._spec)
        self._fingerprint = self._seen.fingerprint(self._url)

    def explain(self) -> Explanation:
        if listed := self._listed():
            return listed
        asked = [self._seen.key(self._fingerprint, space) for space in _SPACES]
        answers = self._redis.run("is_seen", crawl=self._id, keys=asked)
        seen_in = [space for space, is_seen in zip(_SPACES, answers, strict=True) if is_seen]
        if self._is_open() if set(seen_in) & set(_QUEUED_SPACES) else self._is_in_inbox():
            return Explanation(self._url, "queued")
        # The commit that took it out of the queue may have come since the first look.
        if listed := self._listed():
            return listed
        found = self._from_space(seen_in[0] if seen_in else None)
        is_guess = self._seen.bloom and (seen_in or found.outcome == "unseen")
        return dataclasses.replace(found, detail=_DOUBT, certain=False) if is_guess else found

    def _listed(self) -> Explanation | None:
        outcome: Outcome
        for part, outcome, key in (
            ("skips", "skipped", self._seen.of_spelling(self._url)),
            ("failures", "failed", self._fingerprint),
            ("skips", "skipped", self._fingerprint),
        ):
            if listing := self._redis.call("HGET", keys.part(self._id, part), key):
                failure = failures.read(listing)[0]
                return Explanation(self._url, outcome, failure.reason, detail=failure.error)
        target = self._redis.call("HGET", keys.part(self._id, "redirects"), self._fingerprint)
        return Explanation(self._url, "redirected", target=target[8:].decode()) if target else None

    def _is_in_inbox(self) -> bool:
        deliveries = inbox.read(self._redis, self._id)
        urls = (url for each in deliveries for url in (*each.seeds, *(request.url for request in each.requests)))
        return any(self._seen.fingerprint(without_login(url)[0]) == self._fingerprint for url in urls)

    def _open_entries(self) -> Iterator[bytes]:
        """An entry that moves on while these are read moves towards what is read later, or comes round again."""
        redis, origin = self._redis, self._origin.encode() + b" "
        for _ in range(2):
            yield from queued.in_line(redis, self._id, self._origin)
            others = itertools.chain(queued.leased(redis, self._id), queued.put_off(redis, self._id))
            yield from (entry for entry in others if entry.startswith(origin))

    def _is_open(self) -> bool:
        return any(self._seen.fingerprint(Entry.url_of(raw)) == self._fingerprint for raw in self._open_entries())

    def _from_space(self, space: str | None) -> Explanation:
        url = self._url
        if space == "page" and is_missing(self._redis, self._id, self._fingerprint):
            return Explanation(url, "failed", "http-status", detail="it is gone, which counts as a change")
        if space == "page":
            return Explanation(url, "stored", detail="or found unchanged" if self._spec.changed_only else None)
        if space == "sitemap":
            return Explanation(url, "skipped", "content-type", detail="it was requested as a sitemap")
        if space == "check":
            return Explanation(url, "skipped", "scope", detail="it was checked as a link, and works")
        if space == "depth":
            return Explanation(
                url, "skipped", "depth", detail=f"it is more than {self._spec.max_depth} links from a seed"
            )
        if space == "rejected":
            return Explanation(url, "skipped", "rejected", detail="check_url refused it")
        reason, detail = self._rule_against() or (None, "no link that the crawl could follow leads to it")
        return Explanation(url, "skipped" if reason else "unseen", reason, detail=detail)

    def _rule_against(self) -> tuple[str, str] | None:
        spec, url, marks = self._spec, self._url, Grants(self._redis, self._id)
        if not Scope(spec, marks.get).holds(url):
            return "scope", f"it is outside the crawl's scope ({spec.scope}), or its include and exclude patterns"
        if why := trap(url):
            return "trap", why
        guard = Guard(spec.allow_network, lambda host, port: marks.get(trust_grant(host, port)) is not None)
        if not guard.allows_written(*host_port(self._origin)):
            return "private-address", "its address is private, and in no network that the crawl allows"
        cache = RobotsCache(self._redis, spec, agents(spec, marks.get))
        robots = None if spec.ignore_robots else cache.rules(self._origin, 0)
        return ("robots", why) if robots and (why := cache.refusal(robots, url)) else None
