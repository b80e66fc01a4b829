"""What is said when a crawl has ended: what it did, where the results are, and what failed."""

import itertools
import os
import shlex
from collections.abc import Iterator, Sequence

from ..crawler.frontier.client import RedisClient
from ..crawler.frontier.failures import Failure
from ..crawler.reports.failures import read_failures
from ..crawler.reports.status import BloomStatus, Status
from ..crawler.sinks.targets import STDOUT
from ..settings.secrets import redact
from .plan import Plan
from .show import count, say

_SHOWN = 5
_SHOWN_LINKS = 100
_SHOWN_REFERRERS = 3
_HINTS = {"private-address": "--allow-network lets a crawl reach a private range"}


def bloom_line(bloom: BloomStatus) -> str:
    size = f"{bloom.urls:,} of {bloom.capacity:,} URLs in {bloom.bytes / 1e6:,.1f} MB"
    line = f"{size}, losing about {bloom.error_rate:.2%} of new ones"
    return line + "; it is past its capacity, so crawl with a larger --expected-urls" * bloom.over_capacity


def failure_lines(failure: Failure, referrers: int | None = None) -> Iterator[str]:
    what = str(failure.status) if failure.reason == "http-status" else failure.reason
    yield f"{what}  {failure.url}" + " (skipped)" * (failure.outcome == "skipped")
    if failure.error and failure.reason != "http-status":
        yield f"    {failure.error}"
    if failure.redirected_from:
        yield f"    redirected from {failure.redirected_from}"
    pages = failure.referrers or ([failure.parent] if failure.parent else [])
    yield from (f"    linked from {page}" for page in pages[:referrers])
    if referrers and len(pages) > referrers:
        yield f"    and {count(len(pages) - referrers, 'other page')}"


def _has_nothing(status: Status) -> bool:
    found_gone = status.stats.items_scraped and status.stats.responses_error and not status.failed
    has_some = status.pages or status.stats.pages_unchanged or found_gone
    return not has_some and status.state == "stopped" and status.reason != "requested"


def exit_status(status: Status, fail_on: Sequence[str]) -> int:
    if status.reason == "error" or _has_nothing(status):
        return 1
    return 3 if status.failed and ("any" in fail_on or status.failed.keys() & set(fail_on)) else 0


def _place(target: str) -> str:
    if target == STDOUT:
        return "standard output"
    return redact(target) if "://" in target else min(os.path.relpath(target), target, key=len)


def _headline(status: Status, plan: Plan, seconds: float) -> str:
    if status.state != "stopped":
        verb = "Left running" if plan.redis and status.state != "paused" else "Paused"
    else:
        verb = "Finished" if status.reason == "finished" else f"Stopped ({status.reason})"
    unchanged = f" and {status.stats.pages_unchanged:,} unchanged" * bool(status.stats.pages_unchanged)
    left = f", {status.queued:,} still queued" * bool(status.queued)
    return f"{verb} {status.name} after {seconds:,.1f} s: {count(status.pages, 'page')}{unchanged}{left}."


def summarise(redis: RedisClient, status: Status, plan: Plan, seconds: float) -> None:
    say(_headline(status, plan, seconds))
    places = ", ".join(map(_place, plan.options.given.get("output", [STDOUT])))
    say(f"{count(status.stats.items_scraped, 'item')} went to {places}.")
    _list_failures(redis, status, plan)
    if status.queued and status.state == "stopped" and plan.options.given.get("check_links"):
        say(f"warning: {count(status.queued, 'link')} not checked; --max-depth bounds a crawl and leaves none out")
    if status.bloom and status.bloom.over_capacity:
        say(f"warning: the Bloom filter has {bloom_line(status.bloom)}")
    if status.error:
        say(f"error: {status.error}")
    elif _has_nothing(status):
        say("error: no page could be fetched")
    if status.state != "stopped" or status.reason in ("requested", "error"):
        say("The same command goes on from here.")


def _list_failures(redis: RedisClient, status: Status, plan: Plan) -> None:
    failed, with_skipped = sum(status.failed.values()), _has_nothing(status)
    total = failed + status.skipped * with_skipped
    if failed:
        say(f"{count(failed, 'URL')} failed ({', '.join(f'{n:,} {reason}' for reason, n in status.failed.items())}):")
    limit = _SHOWN_LINKS if plan.options.given.get("check_links") else _SHOWN
    shown = sorted(
        itertools.islice(read_failures(redis, status.id, with_skipped), limit) if total else (), key=lambda f: f.url
    )
    for failure in shown:
        for line in failure_lines(failure, _SHOWN_REFERRERS):
            say(f"  {line}")
    for hint in {_HINTS[failure.reason] for failure in shown if failure.reason in _HINTS}:
        say(hint)
    if total > limit:
        where = (
            f" --data-dir {shlex.quote(plan.launch.data_dir)}"
            if plan.launch.data_dir
            else " --redis ..." * bool(plan.launch.redis)
        )
        say(f"To list them all: celeriac failures {shlex.quote(status.name)}{' --skipped' * with_skipped}{where}")
