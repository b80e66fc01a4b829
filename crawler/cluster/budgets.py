"""Divides a crawl's budgets among its shards, so that each can lease by itself and the sum is still exact."""

from collections.abc import Mapping
from typing import NamedTuple

from .records import Allowance, ShardReport

_PLENTY = 16
"""With this much left for each shard, all get a part, and not only those that could use it now."""


class Holding(NamedTuple):
    """One shard's standing in one budget."""

    allowed: int
    used: int
    spent: int
    """What it has used and will not give back."""
    need: int
    """2 if it could start a request now, 1 if it has URLs that wait, and 0 if it has none."""


def divide(budget: int, holdings: list[Holding], may_raise: bool, turn: int) -> list[int]:
    """Returns what each shard is now allowed. One gets only what another is known to have given up.

    What cannot be divided evenly goes round, by `turn`.
    """
    left = max(0, budget - sum(each.spent for each in holdings))
    need = 0 if left >= _PLENTY * len(holdings) else max(each.need for each in holdings)
    takers = [place for place, each in enumerate(holdings) if each.need >= need]
    even, odd = divmod(left, len(takers))
    shares = {place: even + ((rank + turn) % len(takers) < odd) for rank, place in enumerate(takers)}
    free = max(0, budget - sum(max(each.allowed, each.used) for each in holdings))
    allowances = []
    for place, each in enumerate(holdings):
        wanted, held = each.spent + shares.get(place, 0), max(each.allowed, each.used)
        more = min(max(0, wanted - held), free) if may_raise else 0
        allowances.append(min(wanted, held + more if may_raise else each.allowed))
        free -= more
    return allowances


def _holding(report: ShardReport, budget: str, usual: int) -> Holding:
    used = {"max_pages": report.pages + report.reserved, "max_requests": report.requests}.get(budget, report.flight)
    allowed = getattr(report.allowed, budget, None)
    need = 2 if report.is_due else int(report.open > 0)
    return Holding(usual if allowed is None else allowed, used, 0 if budget == "max_in_flight" else used, need)


def allowances(reports: Mapping[int, ShardReport], may_raise: bool, turn: int) -> dict[int, Allowance]:
    """Returns each shard's part of the budgets, or nothing if the crawl has none."""
    parts: dict[int, Allowance] = {}
    for name in Allowance.__struct_fields__:
        if (budget := getattr(reports[0].budgets, name, None)) is not None:
            # Until the first relay, the home shard has the whole of it.
            holdings = [_holding(report, name, 0 if shard else budget) for shard, report in reports.items()]
            for shard, allowed in zip(reports, divide(budget, holdings, may_raise, turn), strict=True):
                setattr(parts.setdefault(shard, Allowance()), name, allowed)
    return parts
