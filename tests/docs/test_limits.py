"""Each row of the table of limits has a comment with an expression for each of its figures, in bytes and seconds.

In those, `traps.MAX_URL_LENGTH` is the constant of that name in any `traps.py` or `traps.lua`.
"""

import re
from collections import defaultdict
from functools import cache
from importlib import import_module

import pytest

import celeriac
from celeriac.crawler.spiders.outputs import encode_item
from celeriac.settings.fleet import FleetSettings
from celeriac.settings.spec import Spec
from tests.docs.examples import DOCS, ROOT

PACKAGE = ROOT / "src" / "celeriac"
TEXT = (DOCS / "limits.md").read_text()
ROWS = re.findall(r"^\| (?!\*\*|what \|)(.*?) \| (.*?) \|.*?(?:<!-- (.*) -->)? \|$", TEXT, re.MULTILINE)
UNITS = {"ms": 0.001, "hour": 3600, "day": 86400, "days": 86400, "KiB": 2**10, "MiB": 2**20}
NOT_FOR_USERS = {"blocking._MOST_THREADS", "entries._MAX_DEPTH", "folder._MAX_STEM", "html._MAX_NESTED_TAGS"}
NOT_FOR_USERS |= {"scaling._MAX_GROWTH", "server._LONGEST_SOCKET", "dispatch.MAX_TICKETS", "gate.MAX_PARTIES"}
"""These choose between ways of doing the same thing."""

# Libraries set these, so the tests below try them out.
NESTED_ELEMENTS, ITEM_LEVELS, ITEM_BITS = 2000, 254, 64


@cache
def constants():
    found = defaultdict(list)
    for path in (path for pattern in ("*.py", "*/**/*.py", "*/**/*.lua") for path in PACKAGE.glob(pattern)):
        for name, written in re.findall(r"^(?:local )?([A-Z_]+) = (\S+)", path.read_text(), re.MULTILINE):
            found[f"{path.stem}.{name}"].append((path, written))
    return found


def value_of(constant):
    [(path, written)] = constants()[constant]
    if path.suffix == ".lua":
        return int(written)
    module = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
    return getattr(import_module(module), constant.partition(".")[2])


def evaluate(expression):
    heap = re.search(r"max-old-space-size=(\d+)", (ROOT / "crawler/fetching/rendering/server.py").read_text())
    names = {"Spec": Spec(), "FleetSettings": FleetSettings(), "BROWSER_HEAP": int(heap[1]) << 20}
    return eval(re.sub(r"\b[a-z_]+\.[A-Z_]+\b", lambda name: repr(value_of(name[0])), expression), globals() | names)


@pytest.mark.parametrize(("limit", "sources"), [pytest.param(*rest, id=what) for what, *rest in ROWS])
def test_figures_are_those_of_the_code(limit, sources):
    figures = re.findall(r"(\d+(?:,\d{3})*)(?: (\w+))?", limit)
    stated = [int(number.replace(",", "")) * UNITS.get(unit, 1) for number, unit in figures]
    assert stated == pytest.approx([evaluate(source) for source in sources.split(";")], rel=1e-12)


def test_every_maximum_in_the_code_is_stated():
    maxima = {name for name in constants() if re.search(r"[._](MAX|MOST|LONGEST)_", name)}
    unstated = maxima - NOT_FOR_USERS - set(re.findall(r"\w+\.\w+", " ".join(sources for *_, sources in ROWS)))
    assert not unstated, "give each a row in docs/limits.md"


def test_only_selectors_lose_what_is_nested_too_deeply():
    def page(depth):
        return celeriac.testing.response("https://shop.example/", "<div>" * depth + "<a href=/deep>deep</a>")

    assert page(NESTED_ELEMENTS).css("a")
    assert not page(NESTED_ELEMENTS + 100).css("a")
    assert celeriac.Spider().find_links(page(NESTED_ELEMENTS + 100)) == ["https://shop.example/deep"]


def test_an_item_may_reach_its_limits_but_not_pass_them():
    item = {"n": 2**ITEM_BITS - 1}
    for _ in range(ITEM_LEVELS - 1):
        item = {"in": item}
    assert encode_item(item)
    for past in ({"in": item}, {"n": 2**ITEM_BITS}):
        with pytest.raises(celeriac.BadInput):
            encode_item(past)
