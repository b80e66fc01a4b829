"""Warns when a crawl is resumed with other options than it had."""

import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from ..crawler.reports.status import Status
from ..crawler.sinks.registry import is_archive, is_file
from ..settings.secrets import redact
from .flags import spelling
from .show import count


def resume_warnings(before: Mapping[str, Any], after: Mapping[str, Any], status: Status) -> Iterator[str]:
    """Yields what the change from the options `before` to those `after` costs. `status` is from before the resume."""
    if dropped := [spelling(name) for name in before if name not in after and name != "output"]:
        yield f"it goes on without {', '.join(dropped)}, which it had before"
    had, has = before.get("output", []), after.get("output", [])
    for target in had:
        if target not in has and (not is_file(target) or is_archive(target)):
            yield f"it no longer writes to {redact(target)}"
    stored = f"the {count(status.stats.items_scraped, 'item')} stored so far"
    for target in has if status.stats.items_scraped else ():
        if target not in had and not is_file(target):
            yield f"{redact(target)} will lack {stored}; celeriac export {shlex.quote(status.name)} -o URL adds them"
        elif is_archive(target) and not any(map(is_archive, had)):
            yield f"{redact(target)} will lack the pages that were fetched so far; --restart fetches them again"
    if status.stats.items_scraped and any(before.get(name) != after.get(name) for name in ("rules", "extract")):
        yield f"{stored} will keep the fields of the earlier rules and --extract; --restart makes them again"
