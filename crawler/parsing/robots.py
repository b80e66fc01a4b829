"""Reads robots.txt as RFC 9309 says.

protego is not used because it takes a group for "cel" or "Mozilla" as ours, and counts `?` or `&` as three characters
when it looks for the longest rule.
"""

import codecs
import json
import math
import re
import string
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, unquote_to_bytes

from ..urls.resolve import split

MAX_ROBOTS_BYTES = 512 << 10

# The RFC asks for lenience: these are the usual misspellings, and the colon may be missing.
_RECORD = re.compile(
    r"\s*(?:(?P<agent>user[- ]?agent)|(?P<allow>allow)|(?P<disallow>diss?all?ow|diasllow|disallaw)"
    r"|(?P<delay>crawl[- ]delay)|(?P<sitemap>site-?maps?))(?:\s*:|\s|$)",
    re.IGNORECASE,
)
_NOT_UTF8 = re.compile(r"[\udc80-\udcff]+")
# An escaped slash, question mark or percent sign means something other than the plain one.
_KEPT_ESCAPE = re.compile(r"%(2F|3F|25)", re.IGNORECASE)
_TOKEN = re.compile(r"\*(?!\S)|\*?([\w-]+)")
_COMPATIBLE = re.compile(r"compatible; *([\w-]+)")
_PRODUCT = re.compile(r"\([^)]*\)?|([\w-]+)[^\s(]*")
_BROWSER_WORDS = frozenset({"mozilla", "applewebkit", "gecko", "chrome", "firefox", "safari", "version", "mobile"})
_RULES = ("allow", "disallow")
# This stands for the end of a path and for the `$` that matches it. No normalized text has a line break.
_END = "\n"


class Robots:
    """What one robots.txt lets one agent do. `sitemaps` are as the file writes them, so some may be relative."""

    def __init__(self, body: bytes, user_agent: str) -> None:
        records = list(_records(body))
        token = product_token(user_agent)
        if not any(kind == "agent" and _agent_name(value) == token for kind, value in records):
            token = "*"
        rules = {rule for record in _records_for(token, records, _RULES) for rule in _rules(*record)}
        self._rules = sorted(rules, reverse=True)
        self._prefixes = tuple({rule.pieces[0] for rule in rules})
        # The RFC lets only a rule end a list of agents, but whoever writes a delay means it for those above it.
        ours = _records_for(token, records, (*_RULES, "delay"))
        delays = [_seconds(value) for kind, value in ours if kind == "delay"]
        self.delay = max((delay for delay in delays if delay is not None), default=None)
        self.sitemaps = list(dict.fromkeys(value for kind, value in records if kind == "sitemap" and value))

    def allows(self, url: str) -> bool:
        """Whether a resolved URL may be fetched. The longest rule that matches decides, and Allow wins a tie."""
        target = split(url)[1]
        if not self._rules or target.partition("?")[0] == "/robots.txt":
            return True
        path = _normalize(target) + _END
        rules = self._rules if path.startswith(self._prefixes) else ()
        return next((rule.allows for rule in rules if path.startswith(rule.pieces[0]) and rule.matches(path)), True)


class _Rule(NamedTuple):
    """An Allow or Disallow line. `pieces` are the texts between its wildcards. Rules sort by precedence."""

    length: int
    allows: bool
    pieces: tuple[str, ...]

    def matches(self, path: str) -> bool:
        """Whether a path that starts with the first piece has the others too, in order."""
        position = 0
        for piece in self.pieces:
            if (position := path.find(piece, position)) < 0:
                return False
            position += len(piece)
        return True


def _rules(kind: str, pattern: str) -> Iterator[_Rule]:
    if pattern:
        pieces = [_normalize(piece) for piece in pattern.removesuffix("$").split("*")]
        pieces[-1] += _END * pattern.endswith("$")
        yield _Rule(len("*".join(pieces)), kind == "allow", tuple(pieces))
    # As for Google, to allow a folder's index page is to allow the folder's own URL.
    if kind == "allow" and pattern.endswith("/index.html"):
        yield from _rules(kind, pattern.removesuffix("index.html") + "$")


def _normalize(path: str) -> str:
    """Gives each character one spelling, so that `/é`, `/%C3%A9` and `/%c3%a9` compare as equal."""
    octets = unquote_to_bytes(_KEPT_ESCAPE.sub(lambda escape: f"%25{escape[1].upper()}", path))
    return quote(octets, safe=string.punctuation)


def _records(body: bytes) -> Iterator[tuple[str, str]]:
    """Yields the kind and value of each line that is understood."""
    is_cut, body = len(body) >= MAX_ROBOTS_BYTES, body[: MAX_ROBOTS_BYTES + 1]
    if b":\0" in body:
        # The RFC asks for UTF-8, but Windows tools save UTF-16. This call tells which kind, even with no BOM.
        body = body.decode(json.detect_encoding(body), "replace").encode()
    if is_cut:
        # Half a rule says something else than the whole: "Allow: /public" would become "Allow: /".
        body = body[: max(body.rfind(b"\n"), body.rfind(b"\r")) + 1]
    # Some servers send only a part of the BOM.
    for raw in body.lstrip(codecs.BOM_UTF8).splitlines():
        line = raw.partition(b"#")[0].decode("utf-8", "surrogateescape")
        if (record := _RECORD.match(line)) and record.lastgroup:
            value = line[record.end() :].strip()
            yield record.lastgroup, _NOT_UTF8.sub(lambda run: quote(run[0], errors="surrogateescape"), value)


@lru_cache(maxsize=256)
def product_token(user_agent: str) -> str:
    """Returns the robot's name in a User-Agent, in lower case, even where it follows a browser's names."""
    agent = user_agent.lower()
    names: list[str] = [name for name in _PRODUCT.findall(agent) if name] or [""]
    if names[0] in _BROWSER_WORDS:
        names = _COMPATIBLE.findall(agent) + names
    return next((name for name in names if name not in _BROWSER_WORDS), names[0])


def _agent_name(value: str) -> str | None:
    found = _TOKEN.match(value.lower())
    return (found[1] or "*") if found else None


def _records_for(token: str, records: list[tuple[str, str]], kinds: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """Yields the records of these kinds in the groups that name `token`. No other kind ends a list of agents."""
    ours = in_agents = False
    for kind, value in records:
        if kind == "agent":
            ours = (ours and in_agents) or _agent_name(value) == token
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
