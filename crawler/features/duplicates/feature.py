"""Decides which of several copies is stored.

A page is skipped only in favour of one whose commit has gone through, and which gave the same items. Until then it is
held: while another copy has claimed its content, and while the URL that is preferred to it has no outcome.
"""

import copy
import dataclasses
import itertools
from typing import Any

import orjson

from ....settings.spec import Spec
from ...frontier.entries import Entry
from ...frontier.explanation import Explanation
from ...frontier.remembered import Remembered, all_records
from ...frontier.tables import Tables, shared
from ...frontier.view import CrawlView
from ...parsing.html import TooManyLinks
from ...urls.resolve import split
from ..base import Feature
from ..changed_only.bulk import set_all
from ..holding import (
    POLLS_FOR_AN_HOUR,
    POLLS_FOR_MINUTES,
    Holder,
    Wait,
    fetch_time,
    give_up,
    inquiry,
    is_plain_page,
    last_wait,
)
from ..points import Fetch, Opening, Page
from .content import Content, content_of, digest_of, items_digest
from .kept import Kept, KeptPages

_REASON = "duplicate"
_DETAIL = "it has the same content as "
_PREVIEW = "preview"
"""A request for a preferred URL that the crawl has not queued, to learn whether it is a copy at all."""
_CLAIMS, _PREVIEWS, _EARLIER = "content claims", "previews", shared("kept earlier")
"""Tables: the page that is on its way to being stored, by digest; each preview's digests, by fingerprint; and under
`changed_only` the URL that the last crawl kept, by digest."""
_CLAIM, _OUTCOME = "claim", "outcome"
_MAX_VARIANTS = 8
"""How many pages with one content and different items are recorded. Further ones are stored all the same."""
_LONGEST_CIRCLE = 20


class SkipDuplicates(Feature):
    kinds = (_PREVIEW,)

    @staticmethod
    def is_on(spec: Spec) -> bool:
        return spec.skips("duplicate")

    def __init__(self, crawl: CrawlView, tables: Tables) -> None:
        super().__init__(crawl, tables)
        self._holder = Holder(crawl.seen, tables)
        self._kept = KeptPages(tables)

    def on_open(self, opening: Opening) -> None:
        records = all_records(self.tables.redis, self.tables.crawl_name) if self.crawl.spec.changed_only else ()
        kept = ((digest, known.entry) for known in records for digest in (known.notes or {}).get("digests", ()))
        set_all(self.tables, _EARLIER, ((digest, Entry.url_of(entry).encode()) for digest, entry in kept))

    def before_request(self, fetch: Fetch) -> None:
        if fetch.entry.kind == _PREVIEW:
            fetch.uses_spider, fetch.is_archived = True, False
        self._holder.before_request(fetch, (_CLAIM, _PREVIEW, _OUTCOME), lambda wait: self._is_over(wait, fetch.entry))

    def _is_over(self, wait: Wait, entry: Entry) -> bool:
        if wait.topic == _OUTCOME:
            is_refused = not self.tables.has_seen(self.crawl.seen.key(wait.subject))
            return is_refused or self._kept.has_ended(wait.subject) or self._waits_for(wait.subject, entry)
        if wait.topic == _PREVIEW:
            return bool(self.tables.get(_PREVIEWS, [wait.subject]))
        return not self.tables.get(_CLAIMS, [wait.subject])

    def _waits_for(self, other: bytes, entry: Entry) -> bool:
        """Tells whether another page waits for this entry's outcome, as when canonical URLs form a circle."""
        own = self.crawl.seen.of_entry(entry)
        for _ in range(_LONGEST_CIRCLE):
            if not (wait := self._holder.wait_of(other)) or wait.topic != _OUTCOME:
                return False
            if (other := wait.subject) == own:
                break
        return True

    def before_parse(self, page: Page) -> None:
        if page.entry.kind == _PREVIEW:
            self._read_preview(page)
        if not is_plain_page(page.entry):
            return
        self._holder.before_parse(page)
        if page.is_kept and (content := _content(page)):
            self._judge(page, content)
        own, onward = self.crawl.seen.of_entry(page.entry), page.ending == "redirect" and page.fetched.url
        if page.ending != "again" and not (onward and self.crawl.seen.fingerprint(onward) == own):
            self._kept.mark_ended(page.batch.writes, own)

    def _read_preview(self, page: Page) -> None:
        if page.ending != "again" or page.fetched.status == 500:
            content = _content(page) if page.ending == "body" else None
            key = self.crawl.seen.fingerprint(page.entry.request.url)
            page.batch.writes.set(_PREVIEWS, key, b"".join(content.digests if content else ()))
            page.finish()

    def _judge(self, page: Page, content: Content) -> None:
        """Holds the page, or notes the stored pages that it may be a copy of."""
        request, own = page.entry.request, self.crawl.seen.of_entry(page.entry)
        purpose = orjson.dumps([request.callback or "parse", request.meta], option=orjson.OPT_SORT_KEYS)
        digests = [digest_of(digest, purpose) for digest in content.digests]
        if preferred := self._preferred(page, content, digests):
            if kept := self._kept.find(digests):
                page.notes[_REASON] = digests, kept
                return
            if any(self._hold_for(url, page, content) for url in preferred):
                return
        # The claim comes first: one that is free has been given up by a commit, whose record can then be read.
        holders, kept = self._kept.claim_and_find(_CLAIMS, dict.fromkeys(digests, own))
        taken = [digest for digest in digests if holders.get(digest) != own]
        for digest in set(digests) - set(taken):
            page.batch.writes.delete(_CLAIMS, digest)
        if kept or not taken or not self._holder.hold(page, _CLAIM, taken[0], POLLS_FOR_MINUTES):
            page.notes[_REASON] = digests, kept

    def _preferred(self, page: Page, content: Content, digests: list[bytes]) -> list[str]:
        """Returns the URLs to keep instead of this one if they are copies: the last crawl's, and the canonical one."""
        urls, fingerprint = [], self.crawl.seen.fingerprint
        if self.crawl.spec.changed_only:
            urls = [url.decode() for url in self.tables.get(_EARLIER, digests).values()]
            urls += [remembered["copy of"]] if "copy of" in (remembered := _remembered(page)) else []
        own = fingerprint(page.entry.request.url)
        urls += [content.canonical] if content.canonical else []
        better = itertools.takewhile(lambda url: fingerprint(url) != own, urls)
        return [url for url in better if self.crawl.scope.holds(url) and self.tables.is_for(url)]

    def _hold_for(self, url: str, page: Page, content: Content) -> bool:
        """Holds the page until a preferred URL has its outcome. Returns False if there is nothing to wait for."""
        seen, entry = self.crawl.seen, page.entry
        other, last = seen.fingerprint(url), last_wait(page)
        if self._kept.has_ended(other) or self._waits_for(other, entry):
            return False
        is_queued = self.tables.has_seen(seen.key(other))
        if not is_queued and (last.topic, last.subject) == (_OUTCOME, other):
            give_up(page, _OUTCOME, other)  # it was offered, and refused
            return False
        # Level by level, a deeper URL is fetched only after this page has ended, so it has to be moved up.
        if self.crawl.levelled or not is_queued:
            preview = self.tables.get(_PREVIEWS, [other]).get(other)
            if preview is None:
                page.links.add(inquiry(_PREVIEW, url, entry.request, self.crawl.spec.fetcher))
                return self._holder.hold(page, _PREVIEW, other, POLLS_FOR_MINUTES)
            if not any(digest in preview for digest in content.digests):
                return False
            request = copy.deepcopy(entry.request)
            if split(url)[0] != split(request.url)[0]:
                request.headers.clear()
            page.links.offer(Entry(request, entry.depth, request.url), [url])
        # A Bloom filter may claim to have a URL that was never queued.
        return self._holder.hold(page, _OUTCOME, other, POLLS_FOR_MINUTES if seen.bloom else POLLS_FOR_AN_HOUR)

    def after_parse(self, page: Page) -> None:
        kept: list[Kept]
        url, spec = page.entry.request.url, self.crawl.spec
        if page.ending == "done" and (page.fetched.ending == "done" or _REASON in page.notes):
            # `changed_only` found it unchanged, so it stands as it was stored, and the spider has not run.
            remembered = _remembered(page)
            digests = page.notes[_REASON][0] if _REASON in page.notes else remembered.get("digests")
            if not digests:
                return
            items = remembered.get("items") or items_digest([], page.response, 0)
            self._kept.add(page.writes, digests, items, url)
        elif page.is_kept and _REASON in page.notes:
            digests, kept = page.notes[_REASON]
            items = items_digest(page.items if spec.spider or spec.rules else [], page.response, fetch_time(page))
            if same := next((each for each in kept if each.items == items), None):
                page.to_remember["copy of"] = target = self._kept.url_of(same)
                page.skip(_REASON, _DETAIL + target, follow_links=True)
                return
            if len(kept) < _MAX_VARIANTS:
                self._kept.add(page.writes, digests, items, url)
        else:
            return
        page.to_remember |= {"digests": digests, "items": items}

    def explain(self, explanation: Explanation, kind: str | None) -> Explanation:
        if explanation.reason == _REASON and explanation.detail:
            return dataclasses.replace(explanation, target=explanation.detail.removeprefix(_DETAIL))
        return explanation


def _content(page: Page) -> Content | None:
    try:
        return content_of(page.response, fetch_time(page))
    except TooManyLinks:  # a spider that takes no links from the page can still read it
        return None


def _remembered(page: Page) -> dict[str, Any]:
    """Returns what the name's last crawl noted of the page, under `changed_only`."""
    return ("remembered" in page.notes and Remembered.from_bytes(page.notes["remembered"]).notes) or {}
