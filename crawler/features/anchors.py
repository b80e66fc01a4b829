"""`--check-anchors`: notes each page's anchors and links to fragments, and compares them as the crawl stops.

Only then is it known where every link has led, and so the order in which pages are fetched makes no difference.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from urllib.parse import unquote

import orjson

from ...settings.spec import Spec
from ..common.zstd import zstd
from ..frontier.entries import Entry
from ..frontier.failures import Failure
from ..frontier.tables import Tables
from ..parsing.anchors import anchors_in, fragment_links, has_anchor
from ..parsing.media import is_html, looks_like_html
from ..request import Request
from .base import Feature
from .link_checking import MAX_REFERRERS
from .points import Page

_ANCHORS = "anchors"
"""A table from a URL's fingerprint to the list of its page's anchors, or to the URL that it redirects to."""
_LINKS = "fragment-links"
"""A table from a page's URL to the fragments that it links to, by their URL."""
_MOST_REDIRECTS = 20
_PAGES_CACHED = 2000


def _pack(value: object) -> bytes:
    return zstd.compress(orjson.dumps(value), 1)


class Anchors(Feature):
    must_close = True

    @staticmethod
    def is_on(spec: Spec) -> bool:
        return spec.check_anchors

    def before_parse(self, page: Page) -> None:
        fetched, entry, response = page.fetched, page.entry, page.response
        key = self.crawl.seen.of_entry(entry)
        # A redirect that has a fragment of its own drops the link's.
        passes_fragment = fetched.ending == "redirect" and "#" not in response.headers.get("Location", "")
        if passes_fragment and fetched.url and self.crawl.seen.fingerprint(fetched.url) != key:
            page.batch.writes.claim(_ANCHORS, key, _pack(fetched.url))
        is_page = is_html(response.headers) and (response.content_type or looks_like_html(response.body))
        if is_page and fetched.packed_body is not None and fetched.status == 200:
            page.batch.writes.set(_ANCHORS, key, _pack(list(anchors_in(response.text))))

    def after_parse(self, page: Page) -> None:
        if page.follows_links and (links := fragment_links(page.response.scanned, page.response.encoding)):
            page.batch.writes.set(_LINKS, page.response.url.encode(), _pack(links))

    def final_failures(self) -> Iterator[Failure]:
        missing: dict[tuple[str, str], tuple[str, set[str]]] = {}
        for page, url, fragment in self._broken_links():
            _, referrers = missing.setdefault((url, unquote(fragment)), (fragment, set()))
            if len(referrers) < MAX_REFERRERS:
                referrers.add(page)
        for (url, name), (fragment, referrers) in missing.items():
            entry = Entry(Request(f"{url}#{fragment}"), parent=min(referrers))
            failure = Failure.of(entry, "missing-anchor", f"the page has no anchor {name!r}", None, "failed")
            yield replace(failure, referrers=sorted(referrers))

    def _broken_links(self) -> Iterator[tuple[str, str, str]]:
        """Yields the page, the URL and the fragment of each link whose own page was read, and lacks that fragment."""
        anchors_of = lru_cache(_PAGES_CACHED)(self._anchors_of)
        for tables in self.tables.on_each_shard():
            for page, packed in tables.items(_LINKS):
                for url, fragments in orjson.loads(zstd.decompress(packed)).items():
                    if (anchors := anchors_of(url)) is not None:
                        yield from ((page.decode(), url, each) for each in fragments if not has_anchor(anchors, each))

    def _anchors_of(self, url: str) -> frozenset[str] | None:
        """Returns None where the URL did not lead to an HTML page."""
        for _ in range(_MOST_REDIRECTS + 1):
            tables = Tables(self.tables.redis.shard_of_url(url), self.tables.crawl_id, self.tables.crawl_name)
            if not (packed := tables.get(_ANCHORS, [key := self.crawl.seen.fingerprint(url)]).get(key)):
                break
            if isinstance(found := orjson.loads(zstd.decompress(packed)), list):
                return frozenset(found)
            url = found
        return None
