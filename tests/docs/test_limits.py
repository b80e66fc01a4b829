"""The figures are read from docs/limits.md, and tried on the product: at the limit, and just past it.

A limit that takes a server or a fleet to reach is tested with its feature.
"""

import re

import pytest

import celeriac
from celeriac.crawler.parsing.robots import Robots
from celeriac.crawler.parsing.sitemaps import read_sitemap
from celeriac.crawler.spiders.outputs import encode_item
from celeriac.crawler.urls.traps import trap
from celeriac.settings.spec import Spec
from tests.docs.examples import DOCS

ROWS = dict(re.findall(r"^\| (.*?) \| (\S.*?) \|.*\|$", (DOCS / "limits.md").read_text(), re.MULTILINE))
UNITS = {"ms": 0.001, "hour": 3600, "day": 86400, "days": 86400, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
SITE = "https://shop.example/"


def figures(what):
    """The figures, in bytes and seconds, of the row that is called `what`."""
    found = re.findall(r"(\d+(?:,\d{3})*)(?: (\w+))?", ROWS[what])
    return [int(number.replace(",", "")) * UNITS.get(unit, 1) for number, unit in found]


def option_in(what):
    """The option that ends a row's name, if it is one of a crawl."""
    found = re.search(r"(?:,| each) `--([a-z-]+)`$", what)
    name = found and found[1].replace("-", "_")
    return name if name in Spec.model_fields else None


def page(html):
    return celeriac.testing.response(SITE, html)


def succeeds(function, *args, **kwargs):
    try:
        function(*args, **kwargs)
    except celeriac.Error:
        return False
    return True


def nested(levels):
    return {"in": nested(levels - 1)} if levels else 1


def page_with_links(count):
    return page("".join(f"<a href=/{n}></a>" for n in range(count)))


def robots_ending_at(size):
    return b"User-agent: *\n#".ljust(size - len(b"\nDisallow: /")) + b"\nDisallow: /\n"


def sitemap(count):
    return "".join(f"{SITE}{n}\n" for n in range(count)).encode()


# A row, which of its figures is meant, and whether that much is within the limit.
PROBES = [
    ("a URL's length", 0, lambda n: not trap(SITE.ljust(n, "a"))),
    ("the same segment in a path", 0, lambda n: not trap(SITE + "a/" * n)),
    ("a page's distinct links", 0, lambda n: succeeds(celeriac.Spider().find_links, page_with_links(n))),
    ("robots.txt", 0, lambda n: not Robots(robots_ending_at(n), "celeriac").allows(SITE)),
    ("a sitemap, after decompression", 1, lambda n: succeeds(list, read_sitemap(sitemap(n), SITE))),
    ("an item's nesting; its integers", 0, lambda n: succeeds(encode_item, nested(n))),
    ("an item's nesting; its integers", 1, lambda n: succeeds(encode_item, {"n": 2**n - 1})),
    ("`Retry`'s `after`", 0, lambda n: succeeds(celeriac.Retry, after=n)),
    ("a request's `priority`", 0, lambda n: succeeds(celeriac.Request, SITE, priority=-n)),
    ("any length of time in an option", 0, lambda n: succeeds(Spec.check, {"max_time": n})),
]


@pytest.mark.parametrize("what", [what for what in ROWS if option_in(what)])
def test_an_options_figure_is_its_default(what):
    assert getattr(Spec(), option_in(what)) in figures(what)


@pytest.mark.parametrize(("what", "index", "is_within"), PROBES, ids=[what for what, *_ in PROBES])
def test_a_limit_may_be_reached_but_not_passed(what, index, is_within):
    limit = figures(what)[index]
    assert is_within(limit)
    assert not is_within(limit + 1)


def test_only_selectors_lose_what_is_nested_too_deeply():
    [limit] = figures("nested elements, for selectors and rules")
    within, past = (page("<div>" * depth + "<a href=/deep>deep</a>") for depth in (limit, limit + 100))
    assert within.css("a")
    assert not past.css("a")
    assert celeriac.Spider().find_links(past) == [f"{SITE}deep"]
