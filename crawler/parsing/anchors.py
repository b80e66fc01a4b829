"""Reads the fragments that a page has and that it links to, and matches them as a browser does."""

from collections.abc import Collection
from urllib.parse import unquote

from turbohtml import TokenType

from ..urls.resolve import resolve, without_login
from .html import Scan
from .tags import all_tokens

_MAX_FRAGMENT = 2000


def anchors_in(html: str) -> set[str]:
    """Returns every id in a page, and the name of each `<a>`."""
    tags = (token for token in all_tokens(html) if token.type is TokenType.START_TAG)
    return {name for tag in tags for name in (tag.attr("id"), tag.attr("name") if tag.tag == "a" else None) if name}


def fragment_links(scan: Scan, encoding: str) -> dict[str, list[str]]:
    """Returns the fragments that a page's links ask for and that need an anchor, by the URL that they lead to."""
    by_href: dict[str, dict[str, None]] = {}
    for href in filter(None, scan.hrefs):
        head, _, fragment = href.strip().replace("\n", "").replace("\t", "").partition("#")
        # What follows :~: is text for the browser to look for.
        fragment = fragment.partition(":~:")[0]
        is_route = fragment.startswith(("/", "!"))
        if 0 < len(fragment) <= _MAX_FRAGMENT and fragment.lower() != "top" and not is_route:
            by_href.setdefault(head, {})[fragment] = None
    links: dict[str, list[str]] = {}
    for head, fragments in by_href.items():
        if url := resolve(f"{head}#", scan.base, encoding):
            links.setdefault(without_login(url)[0], []).extend(fragments)
    return links


def has_anchor(anchors: Collection[str], fragment: str) -> bool:
    # Code hosts put a prefix before the ids in a README, and their scripts scroll to those.
    return any(name in anchors or f"user-content-{name}" in anchors for name in (fragment, unquote(fragment)))
