"""An entry's outcome, in the shape that `commit.lua` takes."""

from typing import Any

from ..frontier import failures
from ..frontier.entries import Entry
from ..frontier.failures import Failure
from ..frontier.memory import Remembered
from .context import CrawlContext

Outcome = dict[str, Any]

WORKER_LOST = "workers died again and again while they had this page in hand"


def done(run: CrawlContext, entry: Entry) -> Outcome:
    outcome = {"fingerprint": run.seen.of_entry(entry)}
    if run.spec.changed_only and entry.kind == "page" and entry.request.unique:
        outcome["remember"] = Remembered.of(entry).to_bytes()
    return outcome


def again(run: CrawlContext, entry: Entry, raw: bytes, wait: float) -> Outcome:
    return {"fingerprint": run.seen.of_entry(entry), "again": raw, "wait": round(wait * 1000)}


def failed(run: CrawlContext, entry: Entry, failure: Failure) -> Outcome:
    return done(run, entry) | {"failure": failures.write(failure, entry)}


def skipped(run: CrawlContext, entry: Entry, reason: str, error: str | None, status: int | None) -> Outcome:
    return done(run, entry) | {"skip": failures.write(Failure.of(entry, reason, error, status, "skipped"))}


def redirected(run: CrawlContext, entry: Entry, target: Entry, status: int | None) -> Outcome:
    outcome, onward, url = done(run, entry), run.seen.of_entry(target), target.request.url
    if onward == outcome["fingerprint"]:
        return outcome
    loop = Failure.of(entry, "redirect-loop", f"it redirects to {url}, which leads back to it", status, "failed")
    return outcome | {"redirect": onward + url.encode(), "loop": failures.write(loop, entry)}
