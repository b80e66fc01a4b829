"""Whether a crawl went well. That decides its exit status, and whether it may replace an earlier crawl's files."""

from collections.abc import Sequence

from .status import Status


def fetched_nothing(status: Status) -> bool:
    """Whether the crawl has ended by itself with no page stored, found unchanged or found to be gone."""
    found_gone = status.stats.items_scraped and status.stats.responses_error and not status.failed
    has_some = status.pages or status.stats.pages_unchanged or status.stats.files_saved or found_gone
    return not has_some and status.state == "stopped" and status.reason != "requested"


def has_too_few(status: Status, min_items: int | None) -> bool:
    """Whether the crawl has stopped with fewer items than were asked for."""
    return status.state == "stopped" and status.stats.items_scraped < (min_items or 0)


def exit_status(status: Status, min_items: int | None, fail_on: Sequence[str]) -> int:
    if status.reason == "error" or fetched_nothing(status):
        return 1
    has_warned = status.warnings and not {"warning", *status.warning_kinds}.isdisjoint(fail_on)
    reasons = {*fail_on, "blocked"} if "http-status" in fail_on else set(fail_on)
    has_failed = status.failed and ("any" in fail_on or status.failed.keys() & reasons)
    return 3 if has_failed or has_warned or has_too_few(status, min_items) else 0
