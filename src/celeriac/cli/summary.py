"""Prints the summary of a crawl: what it did, where the results are, and what failed."""

import itertools
import os
import shlex
from collections.abc import Iterator, Sequence

from ..crawler.frontier.client import RedisClient
from ..crawler.frontier.failures import Failure
from ..crawler.frontier.moved_seeds import read_moved_seeds
from ..crawler.frontier.options import StoredOptions
from ..crawler.frontier.tables import Tables
from ..crawler.reports.failures import read_failures
from ..crawler.reports.status import BloomStatus, Status
from ..crawler.reports.verdict import fetched_nothing, has_too_few
from ..crawler.sinks.targets import STDOUT
from ..settings.secrets import redact
from ..settings.spec import Spec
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


def _too_few_line(status: Status, min_items: int | None) -> str:
    return f"{status.name} has {count(status.stats.items_scraped, 'item')}, and --min-items asks for {min_items:,}"


def report_bad_end(status: Status, min_items: int | None) -> int:
    """Says so if the crawl has stopped with an error or with too few items, and returns the exit status for that."""
    if status.reason == "error":
        say(f"error: {status.error}")
        return 1
    if not has_too_few(status, min_items):
        return 0
    say(f"error: {_too_few_line(status, min_items)}")
    return 3


def kept_line(targets: Sequence[str], status: Status, min_items: int | None) -> str:
    """Says which of an earlier crawl's files were not replaced, and why."""
    why = _too_few_line(status, min_items) if min_items else f"{status.name} has no items"
    return f"Kept the earlier {', '.join(map(_shown, targets))}: {why}."


def _shown(target: str) -> str:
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


def summarise(redis: RedisClient, status: Status, plan: Plan, seconds: float, kept: Sequence[str]) -> None:
    """Prints the summary. `kept` are the files that still hold an earlier crawl's result."""
    spec, items = StoredOptions.read(redis, status.id).spec(), status.stats.items_scraped
    say(_headline(status, plan, seconds))
    _list_moved_seeds(redis, status)
    if written := [target for target in plan.options.given.get("output", [STDOUT]) if target not in kept]:
        say(f"{count(items, 'item')} went to {', '.join(map(_shown, written))}.")
    if status.stats.files_saved:
        say(f"The folder {_shown(str(spec.files))} has {count(status.stats.files_saved, 'file')} of this crawl.")
    if kept:
        say(kept_line(kept, status, spec.min_items))
    if kept and items and not written:
        say(f"To see what it has: celeriac export {status.id}{_fleet_flag(plan)}")
    _list_failures(redis, status, plan)
    for warning in status.warnings:
        say(f"warning: {warning}")
    if status.queued and status.state == "stopped" and (left := _left_undone(spec, status.queued)):
        say(f"warning: {left}; --max-depth bounds a crawl and leaves none out")
    if status.bloom and status.bloom.over_capacity:
        say(f"warning: the Bloom filter has {bloom_line(status.bloom)}")
    if status.error:
        say(f"error: {status.error}")
    elif fetched_nothing(status):
        say("error: no page could be fetched")
    else:
        report_bad_end(status, spec.min_items)
    if status.state != "stopped" or status.reason in ("requested", "error"):
        say("The same command goes on from here.")


def _left_undone(spec: Spec, queued: int) -> str | None:
    """Says what a limit has cost a crawl that was to fetch more than pages."""
    if spec.check_links:
        return f"{count(queued, 'link')} not checked"
    if spec.assets or spec.files:
        return f"some pages' {'assets' if spec.assets else 'files'} may be among the {count(queued, 'URL')} left"
    return None


def _list_moved_seeds(redis: RedisClient, status: Status) -> None:
    moved, total = read_moved_seeds(Tables(redis, status.id, status.name), _SHOWN)
    for seed, host in moved:
        say(f"The seed {redact(seed)} redirects to another domain, so {host} has joined the scope.")
    if total > len(moved):
        say(f"Seeds have brought {count(total - len(moved), 'other site')} into the scope in that way.")


def _fleet_flag(plan: Plan) -> str:
    """The end of a suggested command, which points it at the same fleet."""
    if plan.launch.data_dir:
        return f" --data-dir {shlex.quote(plan.launch.data_dir)}"
    return " --redis ..." * bool(plan.launch.redis)


def _list_failures(redis: RedisClient, status: Status, plan: Plan) -> None:
    failed, with_skipped = sum(status.failed.values()), fetched_nothing(status)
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
        flags = " --skipped" * with_skipped + _fleet_flag(plan)
        say(f"To list them all: celeriac failures {shlex.quote(status.name)}{flags}")
