"""Tells a page's links to other things from those that only vary its own URL, as sorts and filters do."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import unquote_plus

from ...parsing.visible import words_of
from .families import Place, is_export, place_of
from .memory import hash_of

_PLAIN = Place("plain", b"", False)
"""Stands for the URLs that are in no family, and so never barren."""
_MANY = 4
_LONG_QUERY_WORDS = 10
_SEPARATOR = re.compile(r"[&;]")
_PAGE_NUMBER = re.compile(r"page|(?:[^=]*=)?\d+")
_PAGING = re.compile(r"_?(?:page|paged|offset|start|next|cursor)=")
# The last two are a direction under any name, and the columns of Apache's and nginx's folder listings.
_ARRANGEMENT = re.compile(
    r"[?&;](?:(?i:_?(?:sort\w*|order_?by|order(?==[a-z])|facet\w*)=|\w+=(?:asc|desc)(?![^&;]))|[CO]=[NMSDA](?![^&;]))"
)


class SortedLinks(NamedTuple):
    onward: list[tuple[Place, list[int]]]
    """Each link to another thing, with the hashes by which it is known."""
    is_view: bool
    """Whether the page seems to be one of many ways to show the same things."""


def sort_links(url: str, place: Place, parent: str | None, links: Iterable[str]) -> SortedLinks:
    """Sorts the links of the page at `url`, to which the page `parent` led."""
    written, query = _parts(url), _query_words(url)
    own = frozenset(part for part in written if not _is_setting(part))
    if len(own) > 2:  # another sort or filter starts again from the first page
        own = frozenset(part for part in own if not _PAGE_NUMBER.fullmatch(part))
    places = {
        link: there for link in links if (there := place_of(link) or _PLAIN) != place and not is_export(link, url)
    }
    of_series, of_family = Counter(places.values()), Counter(there.family for there in places.values())
    onward, replaced = [], []
    for link, there in places.items():
        if there.family != place.family:
            # A lone link that repeats the page's query is about the page itself: its export, or a login and back.
            if of_family[there.family] >= _MANY or not (query and query <= _query_words(link)):
                onward.append((there, [hash_of(link)]))
        elif len(own - (parts := _parts(link))) <= 1 and of_series[there] < _MANY:
            replaced.append(own - parts)
        else:
            # Within a family, a URL that only combines old parts in a new way is nothing new.
            onward.append((there, [hash_of(f"/{part}") for part in parts - written if not _is_setting(part)]))
    has_variants = replaced.count(frozenset()) >= 3 or (len(replaced) >= _MANY and len(set(replaced)) > 1)
    # A product may have variants too, and carry its list's order in its URL, but it is no variant of that list.
    is_view = (has_variants or is_arranged(url)) and not (parent and _is_other_thing(url, parent))
    return SortedLinks(onward, is_view or len(query) >= _LONG_QUERY_WORDS)


def _is_other_thing(url: str, parent: str) -> bool:
    """Tells whether a URL differs from its parent's in more than one part, its sort order and page number aside."""
    before, after = ({part for part in _parts(each) if not _is_setting(part)} for each in (parent, url))
    return len(after - before) > 1 and not all(map(_PAGE_NUMBER.fullmatch, before - after))


def is_arranged(url: str) -> bool:
    """Tells whether a URL says how a list is to be sorted, or which facets are to be shown beside it."""
    return _ARRANGEMENT.search(url) is not None


def rearranges(url: str, parent: str) -> bool:
    """Tells whether a link asks for nothing but its own page's list, arranged in another way."""
    if url.partition("?")[0] != parent.partition("?")[0]:
        return False
    added, removed = _parts(url) - _parts(parent), _parts(parent) - _parts(url)
    return bool(added) and all(map(_is_setting, removed)) and all(is_arranged(f"?{part}") for part in added)


def _is_setting(part: str) -> bool:
    """Tells whether a parameter says how a list is shown, and not which list it is."""
    return is_arranged(f"?{part}") or _PAGING.match(part) is not None


def _parts(url: str) -> frozenset[str]:
    """Returns a URL's path segments and its `name=value` parameters."""
    path, _, query = url.split("/", 3)[3].partition("?")
    return frozenset(filter(None, [*path.split("/"), *_SEPARATOR.split(query)]))


def _query_words(url: str) -> set[str]:
    values = (parameter.partition("=")[2] for parameter in url.partition("?")[2].split("&"))
    return set(words_of(unquote_plus(" ".join(values))))
