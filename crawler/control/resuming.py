"""Warns when a crawl is resumed with other options than it had."""

import shlex
from collections.abc import Iterable, Iterator

from ...settings.secrets import redact
from ..frontier.options import StoredOptions
from ..sinks.registry import is_archive, is_file

RESTART_HINT = "to start afresh, use --restart (in Python, if_exists='restart')"
_DECIDE_THE_ITEMS = ("arg", "rules", "extract", "main_content", "documents", "actions", "wait_for", "skip", "table")
_TABLES = ("login", "actions", "rules", "domains")
"""The options that have no flag."""


def _flags(names: Iterable[str]) -> str:
    return ", ".join(f"--{name.replace('_', '-')}" if name not in _TABLES else name for name in names)


def resume_warnings(name: str, old: StoredOptions, new: StoredOptions, items: int) -> Iterator[str]:
    """Yields what the change of options costs a crawl that has stored that many items."""
    if dropped := _flags(option for option in old.given if option not in new.given and option != "output"):
        yield f"it goes on without {dropped}, which it had before"
    had, has = old.given.get("output", []), new.given.get("output", [])
    for target in had:
        if target not in has and (not is_file(target) or is_archive(target)):
            yield f"it no longer writes to {redact(target)}"
    stored = f"the {items:,} item{'s' * (items != 1)} stored so far"
    for target in has if items else ():
        if target not in had and not is_file(target):
            yield f"{redact(target)} will lack {stored}; celeriac export {shlex.quote(name)} -o URL adds them"
        elif is_archive(target) and not any(map(is_archive, had)):
            yield f"{redact(target)} will lack the pages that were fetched so far; --restart fetches them again"
    before, after = old.spec(), new.spec()
    if changed := _flags(each for each in _DECIDE_THE_ITEMS if getattr(before, each) != getattr(after, each)):
        yield f"it began with other values of {changed}, and keeps what it has queued and stored; {RESTART_HINT}"
