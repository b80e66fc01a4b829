"""robots.txt, by RFC 9309.

protego matches the rules, but the groups are chosen here. It would take a group for "cel" or "Mozilla" as ours, and
it copies each rule for each agent of a group, which a hostile file can make hundreds of millions of copies.
"""

from __future__ import annotations

import codecs
import math
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING
from urllib.parse import quote

from ..urls.resolve import split

if TYPE_CHECKING:
    from protego import Protego

MAX_ROBOTS_BYTES = 512 << 10

# The RFC asks for lenience: these are the usual misspellings, and the colon may be missing.
_RECORD = re.compile(
    r"\s*(?:(?P<agent>user[- ]?agent)|(?P<allow>allow)|(?P<disallow>diss?all?ow|diasllow|disallaw)"
    r"|(?P<delay>crawl[- ]delay)|(?P<sitemap>site-?maps?))(?:\s*:|\s|$)",
    re.IGNORECASE,
)
# protego would end a line at these, and the RFC does not.
_LINE_BREAK = re.compile(r"[\v\f\x1c-\x1e\x85\u2028\u2029]")
_TOKEN = re.compile(r"\*(?!\S)|\*?([\w-]+)")
_COMPATIBLE = re.compile(r"compatible; *([\w-]+)")
_PRODUCT = re.compile(r"\([^)]*\)?|([\w-]+)[^\s(]*")
_BROWSER_WORDS = frozenset({"mozilla", "applewebkit", "gecko", "chrome", "firefox", "safari", "version", "mobile"})
_RULES = ("allow", "disallow")


class Robots:
    """What one robots.txt lets one agent do. `sitemaps` are as the file writes them, so some may be relative."""

    def __init__(self, body: bytes, user_agent: str) -> None:
        records = list(_extractor(body))
        token = product_token(user_agent)
        if not any(kind == "agent" and _named(value) == token for kind, value in records):
            token = "*"
        rules = [f"{kind}: {value}" for kind, value in _addressed(records, token, _RULES) if value]
        # The RFC lets only a rule end a list of agents, but whoever writes a delay means it for those above it.
        delays = [_seconds(value) for kind, value in _addressed(records, token, (*_RULES, "delay")) if kind == "delay"]
        self.delay = max((delay for delay in delays if delay is not None), default=None)
        self.sitemaps = list(dict.fromkeys(value for kind, value in records if kind == "sitemap" and value))
        self._matcher = _matcher(rules) if rules else None

    def allows(self, url: str) -> bool:
        """Whether a resolved URL may be fetched."""
        # Only the path and query count, and protego's urlsplit raises on some hosts and logins.
        return self._matcher is None or self._matcher.can_fetch("http://host" + split(url)[1], "*")


def _extractor(body: bytes) -> Iterator[tuple[str, str]]:
    if len(body) >= MAX_ROBOTS_BYTES:
        # Half a rule says something else than the whole: "Allow: /public" would become "Allow: /".
        body = body[: max(body.rfind(end, 0, MAX_ROBOTS_BYTES + 1) for end in (b"\n", b"\r")) + 1]
    # Some servers send only a part of the BOM.
    for raw in body.lstrip(codecs.BOM_UTF8).splitlines():
        line = raw.partition(b"#")[0].decode("utf-8", "replace")
        if (record := _RECORD.match(line)) and record.lastgroup:
            yield record.lastgroup, line[record.end() :].strip()


@lru_cache(maxsize=256)
def product_token(user_agent: str) -> str:
    """The name that a robot goes by, also where it dresses as a browser."""
    agent = user_agent.lower()
    names: list[str] = [name for name in _PRODUCT.findall(agent) if name] or [""]
    if names[0] in _BROWSER_WORDS:
        names = _COMPATIBLE.findall(agent) + names
    return next((name for name in names if name not in _BROWSER_WORDS), names[0])


def _named(agent: str) -> str | None:
    found = _TOKEN.match(agent.lower())
    return (found[1] or "*") if found else None


def _addressed(records: list[tuple[str, str]], token: str, kinds: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """The records of these kinds in all the groups that name `token`. No other kind ends a group's list of agents."""
    ours = in_agents = False
    for kind, value in records:
        if kind == "agent":
            ours = (ours and in_agents) or _named(value) == token
            in_agents = True
        elif kind in kinds:
            in_agents = False
            if ours:
                yield kind, value


def _seconds(value: str) -> float | None:
    try:
        seconds = float(value)
    except ValueError:
        return None
    return seconds if 0 <= seconds < math.inf else None


def _matcher(rules: list[str]) -> Protego:
    from protego import Protego

    return Protego.parse("\n".join(["user-agent: *", *(_LINE_BREAK.sub(_escape, rule) for rule in rules)]))


def _escape(found: re.Match[str]) -> str:
    return quote(found[0])
