"""The commands that show a crawl."""

import dataclasses
import sys
from collections.abc import Iterator
from typing import Any

import click

from ..crawler.control.catalogue import list_crawls
from ..crawler.control.exporter import check_export, export
from ..crawler.frontier.failures import Failure
from ..crawler.frontier.options import StoredOptions
from ..crawler.reports.status import Status
from ..crawler.sinks.spreadsheet import write_csv
from ..crawler.sinks.targets import STDOUT
from ..settings.errors import BadInput
from ..settings.secrets import redact
from .flags import Command, as_json
from .show import count, print_json, print_table, printable, say
from .summary import bloom_line, failure_lines, kept_line, report_bad_end
from .target import OUTAGE_SECONDS, open_fleet, target_options


def _state(status: Status) -> str:
    return f"{status.state} ({status.reason})" if status.reason else status.state


@click.command("list", cls=Command)
@click.option("--tenant", metavar="NAME", help="Only this tenant's crawls.")
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Only the newest N.")
@click.option("--after", metavar="ID", help="Go on after this crawl, the last of the page before.")
@as_json
@target_options
def list_command(tenant: str | None, limit: int | None, after: str | None, as_json: bool, **target: Any) -> None:
    with open_fleet(target) as fleet:
        statuses = [crawl.status() for crawl in list_crawls(fleet.redis, tenant, limit, after)]
    if as_json:
        print_json(*statuses)
    else:
        print_table(
            ("name", "id", "state", "pages", "queued", "failed", "started"),
            [(s.name, s.id, _state(s), s.pages, s.queued, sum(s.failed.values()), s.started_at) for s in statuses],
        )


def _status_rows(status: Status) -> Iterator[tuple[str, object]]:
    stats = status.stats
    yield from {
        "name": status.name,
        "id": status.id,
        "spider": status.spider,
        "tenant": status.tenant,
        "state": _state(status),
        "waiting on": status.waiting_on,
        "error": status.error,
        "started": status.started_at,
        "finished": status.finished_at,
        "pages": f"{status.pages:,}" + f", and {stats.pages_unchanged:,} unchanged" * bool(stats.pages_unchanged),
        "items": f"{stats.items_scraped:,} stored, {stats.items_dropped:,} dropped",
        "queued": status.queued,
        "in flight": status.in_flight,
        "batches": ", ".join(f"{n} in {stage}" for stage, n in status.backlog.items() if n) or None,
        "failed": ", ".join(f"{n:,} {reason}" for reason, n in status.failed.items()) or 0,
        "skipped": status.skipped,
        "requests": f"{stats.requests_sent:,} sent: {stats.responses_ok:,} ok, {stats.responses_error:,} error, "
        f"{stats.requests_failed:,} unanswered",
        "downloaded": f"{stats.bytes_downloaded / 1e6:,.1f} MB",
        "workers": stats.active_workers,
        "bloom filter": status.bloom and bloom_line(status.bloom),
        "checkpoint": status.checkpoint_at,
    }.items()
    yield from (("warning", warning) for warning in status.warnings)


@click.command("status", cls=Command)
@click.argument("name")
@as_json
@target_options
def status_command(name: str, as_json: bool, **target: Any) -> None:
    with open_fleet(target) as fleet:
        status = fleet.crawl(name).status()
    print_json(status) if as_json else print_table(None, [row for row in _status_rows(status) if row[1] is not None])


@click.command("domains", cls=Command)
@click.argument("name")
@as_json
@target_options
def domains_command(name: str, as_json: bool, **target: Any) -> None:
    with open_fleet(target) as fleet:
        domains = fleet.crawl(name).domains()
    if as_json:
        print_json(*domains)
        return
    rows = []
    for d in domains:
        ms = round((d.latency or 0) * 1000)
        figures = d.requests, d.responses, d.errors, ms, d.queued, f"{d.delay:g}", d.concurrency
        rows.append((d.domain, *figures, d.circuit, d.waiting_on, d.last_fetch))
    counts = ("requests", "responses", "errors", "latency ms", "queued", "delay", "concurrency")
    print_table(("domain", *counts, "circuit", "waiting on", "last fetch"), rows)


@click.command("failures", cls=Command)
@click.argument("name")
@click.option("--skipped", is_flag=True, help="Also list the URLs that were left alone on purpose.")
@as_json
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, for a spreadsheet.")
@target_options
def failures_command(name: str, skipped: bool, as_json: bool, as_csv: bool, **target: Any) -> None:
    if as_json and as_csv:
        raise BadInput("give --json or --csv, not both")
    with open_fleet(target) as fleet:
        failures = fleet.crawl(name).failures(skipped)
    if as_json:
        print_json(*failures)
    elif as_csv:
        rows = [dataclasses.asdict(each) | {"referrers": " ".join(each.referrers or ())} for each in failures]
        write_csv(lambda: rows, sys.stdout.buffer, [field.name for field in dataclasses.fields(Failure)])
    elif not failures:
        say("No URL has failed.")
    else:
        print("\n".join(printable(line) for failure in failures for line in failure_lines(failure)))


@click.command("explain", cls=Command)
@click.argument("name")
@click.argument("url")
@as_json
@target_options
def explain_command(name: str, url: str, as_json: bool, **target: Any) -> None:
    with open_fleet(target) as fleet:
        found = fleet.crawl(name).explain(url)
    if as_json:
        print_json(found)
    else:
        notes = [
            found.reason and f" ({found.reason})",
            found.target and f" to {found.target}",
            found.detail and f": {found.detail}",
        ]
        print(printable(found.outcome + "".join(filter(None, notes))))


def _is_unfinished(status: Status, is_persistent: bool) -> bool:
    return status.state != "stopped" or (status.reason == "requested" and bool(status.queued or not is_persistent))


@click.command("export", cls=Command)
@click.argument("name")
@click.option(
    "-o", "--output", metavar="TARGET", multiple=True, help="A file or a database URL, as for crawl. Repeatable."
)
@click.option("--follow", is_flag=True, help="Go on until the crawl stops.")
@target_options
def export_command(name: str, output: tuple[str, ...], follow: bool, **target: Any) -> int:
    if follow and len(output) > 1:
        raise BadInput("--follow writes one output; run an export for each")
    with open_fleet(target) as fleet:
        crawl = fleet.crawl(name)
        fleet.redis.patience = OUTAGE_SECONDS if follow else 0
        checked = {each: check_export(fleet.redis, crawl.id, each) for each in output or [STDOUT]}
        kept, before = [], crawl.status()
        if follow and not fleet.is_live and before.state != "stopped":
            say(f"warning: {crawl.name} has no fleet now, so --follow has nothing to wait for")
        for typed, each in checked.items():
            exported = export(fleet.redis, crawl.id, each, follow and fleet.is_live)
            if exported.kept:
                kept.append(each)
            elif each != STDOUT:
                say(f"Wrote {count(exported.items, 'item')} to {redact(typed)}")
        status, spec = crawl.status(), StoredOptions.read(fleet.redis, crawl.id).spec()
    # A crawl that ends during an export which does not follow it may have more items than were written.
    if _is_unfinished(status if follow else before, spec.persistent):
        say(f"warning: {crawl.name} is unfinished, so these are only its items so far")
    if not kept:
        return report_bad_end(status, spec.min_items)
    say(kept_line(kept, status, spec.min_items))
    return report_bad_end(status, None) or (3 if spec.min_items else 1)
