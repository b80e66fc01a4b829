"""What a page tells its readers through a meta tag or the header of the same meaning."""

import re

_REFRESH = re.compile(r"\s*[\d.]+(?=[\s;,])\s*[;,]?\s*(?:url\s*=\s*)?(.*)", re.ASCII | re.DOTALL | re.IGNORECASE)
_ADDRESS = re.compile(r"\s*([a-z][\w-]*)\s*:(.*)", re.DOTALL)
# These take a value after a colon, so they look like the name of a robot.
_WITH_VALUE = frozenset({"max-image-preview", "max-snippet", "max-video-preview", "unavailable_after"})

ROBOT_NAME = "celeriac"


def refresh_target(content: str) -> str | None:
    """The href in a refresh such as `5; url='/next'`, or None if it only reloads the page."""
    found = _REFRESH.match(content)
    if not found:
        return None
    target = found[1]
    if target.startswith(("'", '"')):
        target = target[1:].partition(target[0])[0]
    return target or None


def says_nofollow(content: str) -> bool:
    """Whether one robots meta tag or X-Robots-Tag line forbids us to follow links.

    In `noindex, otherbot: noarchive, nofollow`, all that follows the name is for that robot.
    """
    for_us = True
    for directive in content.lower().split(","):
        if addressed := _ADDRESS.match(directive):
            if addressed[1] in _WITH_VALUE:
                continue
            for_us = addressed[1] in (ROBOT_NAME, "robots")
            directive = addressed[2]
        if for_us and not {"nofollow", "none"}.isdisjoint(directive.replace(";", " ").split()):
            return True
    return False
