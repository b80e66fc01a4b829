"""Reads the robots and refresh instructions that a page gives in meta tags or in the matching headers."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .robots import product_token

_REFRESH = re.compile(r"\s*[\d.]+(?=[\s;,])\s*[;,]?\s*(?:url\s*=\s*)?(.*)", re.ASCII | re.DOTALL | re.IGNORECASE)
_ROBOT_PREFIX = re.compile(r"\s*(\d*[a-z][\w-]*)\s*:(.*)", re.DOTALL)
# These take a value after a colon, so they look like the name of a robot.
_WITH_VALUE = frozenset({"max-image-preview", "max-snippet", "max-video-preview", "unavailable_after"})


class Directives(NamedTuple):
    """What a page's robots meta tags and X-Robots-Tag headers ask of this crawler."""

    nofollow: bool
    noindex: bool


def read_directives(meta_tags: Iterable[tuple[str, str]], user_agent: str = "celeriac") -> Directives:
    """Combines the tags, given as name and content, that address all robots, celeriac, or `user_agent`'s product."""
    our_names = {"robots", "celeriac", product_token(user_agent)}
    words = {word for name, content in meta_tags if name in our_names for word in _words_for(our_names, content)}
    return Directives(nofollow=bool(words & {"nofollow", "none"}), noindex=bool(words & {"noindex", "none"}))


def _words_for(our_names: set[str], content: str) -> Iterator[str]:
    """Yields the directives that apply to us. In `noindex, otherbot: noarchive, nofollow`, only the first does."""
    for_us = True
    for directive in content.lower().split(","):
        if prefixed := _ROBOT_PREFIX.match(directive):
            if prefixed[1] in _WITH_VALUE:
                continue
            for_us, directive = prefixed[1] in our_names, prefixed[2]
        if for_us:
            yield from directive.replace(";", " ").split()


def refresh_target(content: str) -> str | None:
    """Returns the href in a refresh such as `5; url='/next'`, or None if it only reloads the page."""
    found = _REFRESH.match(content)
    if not found:
        return None
    target = found[1]
    if target.startswith(("'", '"')):
        target = target[1:].partition(target[0])[0]
    return target or None
