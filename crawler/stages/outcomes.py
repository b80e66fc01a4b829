"""Puts what became of a page into the form that the commit takes."""

from typing import Any

import orjson

from ..features.points import Page
from ..frontier import failures
from ..frontier.failures import Failure
from ..frontier.found import AGAIN
from ..frontier.payloads import FailedSpelling, Items, Outcome
from ..frontier.seen import SeenKeys

WORKER_LOST = "workers died again and again while they were working on this page"


def failure_of(page: Page) -> Failure:
    return Failure.of(page.entry, page.reason, page.detail, page.fetched.status, page.ending)


def outcome_of(seen: SeenKeys, page: Page) -> Outcome:
    entry, fetched, url = page.entry, page.fetched, page.entry.request.url
    outcome = Outcome(seen.of_entry(entry), page=page.is_kept)
    if page.ending == "again":
        outcome.again, outcome.wait = fetched.entry, round(fetched.wait * 1000)
    elif page.ending == "failed":
        outcome.failure = failures.write(failure_of(page), entry)
    elif page.ending == "skipped":
        outcome.skip = failures.write(failure_of(page))
    elif page.ending == "redirect" and page.target and (onward := seen.of_entry(page.target)) != outcome.fingerprint:
        said = f"it redirects to {page.target.request.url}, which leads back to it"
        outcome.redirect = onward + page.target.request.url.encode()
        outcome.loop = failures.write(Failure.of(entry, "redirect-loop", said, fetched.status, "failed"), entry)
        outcome.revisit = None if AGAIN in entry.notes else seen.of_revisit(entry)
    if fetched.reason in ("http-status", "robots") and entry.is_page and entry.request.unique:
        outcome.spelling = FailedSpelling(seen.spelling(url), seen.of_spelling(url))
    return outcome


def with_fields(items: Items, fields: dict[str, Any]) -> Items:
    """Returns the items with the fields that features add."""
    return [(item_id, orjson.dumps(orjson.loads(item) | fields)) for item_id, item in items] if fields else items
