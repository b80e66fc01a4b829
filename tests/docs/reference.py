"""Makes the reference's command and option tables from the command line itself: `python -m tests.docs.reference`."""

import itertools
import re

import click

from celeriac.cli import COMMANDS, cli
from celeriac.cli.flags import spelling, usage
from celeriac.settings.spec import FIXED_AT_START
from tests.docs.examples import DOCS

PAGE = DOCS / "reference.md"

_COMMON = ("--redis", "--data-dir", "--json")
_SUMMARIES = {name: summary for group in COMMANDS.values() for name, (_, summary) in group.items()}


def parameters(name, kind):
    return [each for each in cli.get_command(click.Context(cli), name).params if isinstance(each, kind)]


def _table(*rows):
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])


def _row(option):
    default = re.search(r" Default: (\S+)\.", option.help)
    meaning = option.help.replace(default[0], "") if default else option.help
    return f"`{usage(option)}`", default[1] if default else "", re.sub(r"([*<])", r"\\\1", meaning)


def _usage(name):
    words = (each.make_metavar(click.Context(cli)) for each in parameters(name, click.Argument))
    return f"`{' '.join([name, *words])}`"


def _commands():
    return _table(("command", "does"), *((_usage(name), summary) for name, summary in _SUMMARIES.items()))


def _crawl_options():
    groups = {}
    for option in parameters("crawl", click.Option):
        groups.setdefault(option.group, [(f"**{option.group}**", "", "")]).append(_row(option))
    return _table(("option", "default", "meaning"), *itertools.chain(*groups.values()))


def _other_options():
    of_crawl, rows = set(map(_row, parameters("crawl", click.Option))), []
    for name in _SUMMARIES:
        options = [each for each in parameters(name, click.Option) if each.opts[-1] not in _COMMON]
        rows += [(f"`{name}`", *_row(each)) for each in options if _row(each) not in of_crawl]
        shared = [f"`{each.opts[-1]}`" for each in options if _row(each) in of_crawl]
        if shared and name not in ("crawl", "demo"):
            rows.append((f"`{name}`", "", "", f"As for a crawl: {', '.join(shared)}."))
    return _table(("command", "option", "default", "meaning"), *rows)


def _fixed_options():
    return ", ".join(f"`{spelling(name)}`" for name in FIXED_AT_START) + "."


_PARTS = {
    "commands": _commands,
    "crawl options": _crawl_options,
    "fixed options": _fixed_options,
    "other options": _other_options,
}


def refreshed(markdown):
    for name, make in _PARTS.items():
        before, start, rest = markdown.partition(f"<!-- {name} -->\n")
        markdown = f"{before}{start}\n{make()}\n\n{rest[rest.index('<!-- end -->') :]}"
    return markdown


if __name__ == "__main__":
    PAGE.write_text(refreshed(PAGE.read_text()))
