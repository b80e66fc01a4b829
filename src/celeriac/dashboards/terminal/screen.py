"""Draws the crawls, and one of them in full, in the lines that the terminal has."""

import math
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from rich.console import Group, RenderableType
from rich.rule import Rule
from rich.table import Column, Table
from rich.text import Text

from ...crawler.frontier.workers import Fleet
from ...crawler.reports.status import Status
from ...crawler.reports.telemetry import Point, Snapshot
from ..board import CrawlMonitor, Listing
from ..domains import DomainRow, page_of

_BARS = "▁▂▃▄▅▆▇█"
_STATES = {"running": "green", "idle": "blue", "paused": "yellow", "stopping": "yellow", "stopped": "dim"}
_LABEL = 12
_SHOWN_WARNINGS = 3


def plain(value: object, style: str = "") -> Text:
    """One line, in which nothing is markup or can move the cursor."""
    text = "".join(c if c.isprintable() else "�" for c in ("" if value is None else str(value)))
    return Text(text, style, no_wrap=True, overflow="ellipsis")


def _rate(rate: float | None) -> str:
    return "-" if rate is None else f"{rate:,.{0 if rate >= 10 else 1}f}"


def _ago(timestamp: str) -> str:
    seconds = max(0, (datetime.now(UTC) - datetime.fromisoformat(timestamp)).total_seconds())
    size, unit = next((each for each in ((86400, "d"), (3600, "h"), (60, "min")) if seconds >= 2 * each[0]), (1, "s"))
    return f"{seconds // size:.0f} {unit} ago"


def _errors(number: int) -> Text:
    return plain(f"{number:,}", "red" if number else "")


def _table(headings: str, rows: Iterable[Sequence[Text]]) -> Table:
    """The first column gives way. A heading that starts with > is of numbers."""
    first, *rest = headings.split("|")
    columns = [Column(each.lstrip(">"), justify="right" if each[0] == ">" else "left", no_wrap=True) for each in rest]
    name = Column(first, ratio=1, no_wrap=True)
    table = Table(name, *columns, box=None, expand=True, padding=(0, 1, 0, 0), pad_edge=False, header_style="dim")
    for row in rows:
        table.add_row(*row)
    return table


def _line(label: str, *parts: Text) -> Text:
    return Text.assemble((label.ljust(_LABEL), "dim"), *parts, no_wrap=True, overflow="ellipsis")


def _heading(title: str) -> Rule:
    return Rule(plain(title, "bold not dim"), align="left", style="dim")


def sparkline(values: Sequence[float], width: int) -> str:
    shown = values[-width:] if width > 0 else []
    most = max(shown, default=0) or 1
    return "".join(_BARS[math.ceil(value / most * (len(_BARS) - 1))] for value in shown).rjust(width)


def _crawl_row(snapshot: Snapshot, is_chosen: bool) -> list[Text]:
    status = snapshot.status
    return [
        plain(f"{'›' if is_chosen else ' '} {status.name}", "bold" if is_chosen else ""),
        plain(status.state, "red" if status.reason == "error" else _STATES[status.state]),
        *map(plain, (f"{status.pages:,}", _rate(snapshot.rate), f"{status.queued:,}")),
        _errors(sum(status.failed.values())),
        plain(len(status.warnings) or None, "bold yellow"),
        plain(status.waiting_on),
    ]


def _domain_row(row: DomainRow) -> list[Text]:
    domain = row.status
    latency = "-" if domain.latency is None else f"{domain.latency * 1000:,.0f} ms"
    return [
        *map(plain, (domain.domain, _rate(row.rate), latency, f"{domain.requests:,}")),
        _errors(domain.errors),
        plain(f"{domain.queued:,}"),
        plain(domain.circuit, "bold red" if domain.circuit == "open" else "dim"),
        plain(domain.waiting_on),
    ]


def _charts(snapshot: Snapshot, history: list[Point], width: int) -> list[RenderableType]:
    each_second = list({int(point.at): point for point in history}.values())
    series = (
        ("pages/s", _rate(snapshot.rate), [point.rate for point in each_second], "green"),
        ("queued", f"{snapshot.status.queued:,}", [float(point.queued) for point in each_second], "blue"),
    )
    return [
        _line(label, plain(now.ljust(_LABEL), "bold"), plain(sparkline(values, width - 2 * _LABEL), colour))
        for label, now, values, colour in series
    ]


def _facts(status: Status, fleet: Fleet) -> list[RenderableType]:
    failed = ", ".join(f"{urls:,} {reason}" for reason, urls in status.failed.items())
    decisions = "; ".join(f"{d.worker} {d.current} → {d.desired}, {_ago(d.at)}" for d in fleet.decisions[:-4:-1])
    return [
        *([_line("error", plain(status.error, "red"))] if status.error else []),
        *(_line("warning", plain(warning, "yellow")) for warning in status.warnings[:_SHOWN_WARNINGS]),
        _line("failures", plain(failed, "red") if failed else plain("none")),
        _line("checkpoint", plain(_ago(status.checkpoint_at) if status.checkpoint_at else "none")),
        _line("autoscaler", plain(decisions or "no pool has been resized")),
    ]


def _detail(watch: CrawlMonitor, fleet: Fleet, width: int, height: int) -> list[RenderableType]:
    snapshot = watch.hub.latest()
    status = snapshot.status
    parts = [
        _heading(f"{status.name}: {status.reason}" if status.reason else status.name),
        *_charts(snapshot, watch.hub.history(), width),
        *_facts(status, fleet),
    ]
    room, items = max(0, height - len(parts) - 3), watch.items.get()
    domains = page_of(watch.domains.get(), room - min(len(items), room // 3))
    shown = f"{len(domains.rows)} of " * (len(domains.rows) < domains.matching)
    circuits = f", {domains.open_circuits:,} with an open circuit" * bool(domains.open_circuits)
    latest = Table.grid(Column(ratio=1, no_wrap=True), Column(ratio=1, no_wrap=True), padding=(0, 1), expand=True)
    for item in items[: room - len(domains.rows)]:
        latest.add_row(plain(item.summary), plain(item.url, "dim"))
    return [
        *parts,
        _heading(f"Domains: {shown}{domains.matching:,}{circuits}"),
        _table("DOMAIN|>REQ/S|>LATENCY|>SENT|>ERRORS|>QUEUED|CIRCUIT|WAITING ON", map(_domain_row, domains.rows)),
        _heading("Latest items"),
        latest,
    ]


def draw(
    listing: Listing, at: int, watch: CrawlMonitor | None, fleet: Fleet, width: int, height: int
) -> RenderableType:
    """`at` is the place in the listing of the crawl that `watch` is of."""
    active, slots = sum(w.active for w in fleet.workers), sum(w.concurrency for w in fleet.workers)
    totals = f"   crawls {listing.matching:,}   workers {len(fleet.workers):,}   slots in use {active:,} of {slots:,}"
    title = Text.assemble(("celeriac", "bold green"), totals, no_wrap=True, overflow="ellipsis")
    if not watch:
        return Group(title, plain(""), plain("No crawl yet. Start one with celeriac crawl."))
    size = min(len(listing.crawls), max(1, height // 6))
    first = min(max(0, at - size // 2), len(listing.crawls) - size)
    rows = [_crawl_row(listing.crawls[place], place == at) for place in range(first, first + size)]
    crawls = _table("  CRAWL|STATE|>PAGES|>PAGES/S|>QUEUED|>FAILED|>WARNINGS|WAITING ON", rows)
    return Group(title, crawls, *_detail(watch, fleet, width, height - size - 2))
