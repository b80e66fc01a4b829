"""`--changed-only` where changes are judged on items, and `--key` and `--table`."""

import itertools
import sqlite3
from contextlib import closing

import pytest

from tests.support.sites import Answer, html, moved, pages

RULES = '[[rules]]\neach = "li"\n[rules.fields]\nsku = "b"\nprice = { css = "i", type = "int" }\n'


def shop(prices):
    """Returns the routes of a list that has three products on a page."""
    cards = [f"<li><b>{sku}</b><i>{price}</i></li>" for sku, price in prices.items()]
    paths = ["/", *(f"/page/{n + 1}" for n in range(1, (len(cards) + 2) // 3))]
    return {
        path: html("Shop", *paths[n + 1 : n + 2], extra="".join(cards[3 * n : 3 * n + 3]))
        for n, path in enumerate(paths)
    }


def with_tokens(routes):
    tokens = itertools.count()
    return {
        path: lambda visit, page=page: Answer(f'{page.body}<input type="hidden" value="{next(tokens)}">')
        for path, page in routes.items()
    }


def changes(records, field, origin=""):
    found = {record[field].removeprefix(origin): record["change"] for record in records}
    assert len(found) == len(records), "something was reported twice"
    return found


@pytest.fixture
def night(command, name):
    def refresh(web, *args):
        ran = command.crawl(web.url, "--changed-only", "--name", name, "--retries", 0, *args)
        return changes(ran.records, "url", web.origin)

    return refresh


@pytest.fixture
def rules(tmp_path):
    (path := tmp_path / "shop.toml").write_text(RULES)
    return "--spec", path


@pytest.fixture
def stock(command, name, rules):
    def refresh(web, *args):
        words = "--changed-only", "--key", "sku", "--name", name, "--retries", 0
        return changes(command.crawl(web.url, *rules, *words, *args).records, "sku")

    return refresh


def test_a_token_is_no_change_where_anything_is_extracted(command, site, night, name):
    web = site(with_tokens(pages(3)))
    night(web, "--extract", "text")
    web.routes["/n/1"] = html("Rewritten")
    assert night(web, "--extract", "text") == {"/n/1": "changed"}
    status = command.status(name)
    assert (status["pages"], status["stats"]["pages_unchanged"]) == (1, 2)


def test_a_key_changes_by_itself_and_is_gone_only_once_the_whole_list_has_been_seen(command, site, stock, name):
    prices = dict.fromkeys("abcdefgh", 1)
    web = site(with_tokens(shop(prices)))
    assert stock(web) == dict.fromkeys(prices, "new")
    prices = {"z": 1} | prices | {"c": 2}
    del prices["h"]
    web.routes = with_tokens(shop(prices))
    assert stock(web) == {"z": "new", "c": "changed", "h": "gone"}

    # `b` is pushed on to the page that is down, and `a` is really gone.
    prices = {"x": 1, "y": 1} | prices
    del prices["a"]
    web.routes = shop(prices) | {"/page/2": Answer(status=500)}
    assert stock(web) == {"x": "new", "y": "new"}
    [warning] = command.status(name)["warnings"]
    assert warning["kind"] == "fewer-items"
    assert "/page/2 could not be read" in warning["detail"]

    web.routes = shop(prices)
    command("retry", name)
    command("wait", name)
    assert changes(command("export", name, "-o", "-").records, "sku") == {"x": "new", "y": "new", "a": "gone"}
    assert command.status(name)["warnings"] == []
    assert stock(web) == {}


@pytest.mark.long
@pytest.mark.parametrize(
    ("routes", "options"),
    [
        ({"/page/2": Answer(status=403)}, ()),
        ({"/page/2": moved("/login"), "/login": html("Log in")}, ()),
        ({"/robots.txt": Answer(status=500)}, ()),
        (dict.fromkeys(["/", "/page/2", "/page/3"], html("Back soon", "/")), ()),
        ({"/": html("Back soon")}, ()),
        (dict.fromkeys(["/", "/page/2", "/page/3"], Answer(status=404)), ()),
        ({"/page/2": html("x" * 2000)}, ("--max-bytes", 1000)),
        ({}, ("--max-depth", 1)),
        ({}, ("--max-pages", 1)),
        ({}, ("--max-pages", 3)),
        ({}, ("--max-pages-per-domain", 2)),
        ({}, ("--exclude", "/page/2")),
    ],
)
def test_no_outage_block_or_limit_makes_a_key_gone(command, site, stock, rules, name, routes, options):
    prices = dict.fromkeys("abcdefghi", 1)
    web = site(shop(prices))
    stock(web)
    web.routes = shop({"z": 1} | prices) | routes
    words = web.url, *rules, "--changed-only", "--key", "sku", "--name", name, "--retries", 0, *options
    command.crawl(*words, "--detach")
    command("wait", name)
    seen = changes(command("export", name, "-o", "-").records, "sku")
    assert seen in ({}, {"z": "new"})
    web.routes = shop({"z": 1} | prices)
    if "/robots.txt" not in routes:
        assert [*seen.items(), *stock(web, "--restart").items()] == [("z", "new")]


def test_an_index_learns_of_pages_that_are_missing_moved_or_unlinked(command, site, night, name):
    web = site({"/": html("Home", "/missing", "/old", "/loose", "/flaky"), "/loose": html("Loose", "/below")})
    web.routes |= {path: html(path) for path in ("/missing", "/old", "/below", "/flaky")}
    first = dict(web.routes)
    night(web)  # a name may be given its key later
    web.routes |= {"/": html("Home", "/missing", "/old", "/flaky"), "/missing": Answer(status=404)}
    web.routes |= {"/old": moved("/new", 301), "/new": html("New")}
    down = site({"/": Answer(status=403)})
    gone = dict.fromkeys(["/missing", "/old", "/loose", "/below"], "gone")
    assert night(web, down.url, "--key", "url") == {"/": "changed", "/new": "new"} | gone

    # Closing the same crawl again neither repeats a loss nor forgets it.
    command("retry", name)
    command("wait", name)
    assert len(command("export", name, "-o", "-").records) == 6
    web.routes = first
    assert night(web, "--key", "url") == {"/": "changed", "/new": "gone"} | dict.fromkeys(gone, "new")


def test_a_page_that_only_the_sitemap_lists_is_gone_when_it_is_no_longer_listed(site, night):
    def sitemap(*paths):
        listed = "".join(f"<url><loc>{web.origin}{path}</loc></url>" for path in paths)
        return Answer(f"<urlset>{listed}</urlset>", kind="application/xml")

    web = site({"/": html("Home"), "/a": html("A"), "/b": html("B")})
    options = "--sitemaps", "--key", "url"
    web.routes["/sitemap.xml"] = sitemap("/a", "/b")
    assert len(night(web, *options)) == 3
    web.routes["/sitemap.xml"] = Answer(status=500)
    assert night(web, *options) == {}
    web.routes["/sitemap.xml"] = sitemap("/a")
    assert night(web, *options) == {"/b": "gone"}


@pytest.mark.parametrize("limit", ["--max-pages", "--max-pages-per-domain"])
def test_a_limit_on_pages_bounds_what_the_name_holds(site, night, limit):
    web = site(pages(8))
    held = night(web, limit, 3)
    assert len(held) == 3
    edited, removed = held.keys() - {"/"}
    web.routes |= {edited: html("Edited"), removed: Answer(status=404)}
    assert night(web, limit, 3) == {edited: "changed", removed: "gone"}
    assert list(night(web, limit, 4).values()) == ["new", "new"]


SINGLES = """
import celeriac
from celeriac.pipelines import drop_repeats

class Singles(celeriac.Spider):
    name = "singles"
    pipelines = [drop_repeats("title")]
"""


@pytest.mark.parametrize("key", [(), pytest.param(("--key", "url"), marks=pytest.mark.long)], ids=["pages", "keys"])
def test_drop_repeats_keeps_the_same_item_for_as_long_as_it_is_there(command, fleet, shell, site, monkeypatch, key):
    fleet.worker("--spiders", shell.write("singles.py", SINGLES))
    monkeypatch.setenv("CELERIAC_REDIS_URL", fleet.redis.url)
    web = site({"/": html("Home", "/a", "/b"), "/a": html("Twin"), "/b": html("Twin")})

    def night():
        words = web.url, "--changed-only", "--spider", "singles", "--extract", "text", *key
        return changes(command.crawl(*words).records, "url", web.origin)

    [kept] = night().keys() - {"/"}
    [other] = {"/a", "/b"} - {kept}
    web.routes[other] = html("Twin", extra="<p>Edited")
    assert night() == {}
    web.routes[kept] = Answer(status=404)
    assert night() == {kept: "gone"}
    assert list(night()) == [other]
    assert night() == {}


def test_crawls_upsert_on_their_key_in_tables_of_their_own(command, site, rules, name, tmp_path):
    web = site()
    for table, prices in ("ours", {"a": 1, "b": 1}), ("theirs", {"b": 7}), ("ours", {"z": 3, "b": 2}):
        web.routes = shop(prices)
        words = "--key", "sku", "--table", table, "-o", "sqlite:///shops.db?table=x"
        said = command.crawl(web.url, *rules, "--name", name, *words).err
        assert "'table' of the sqlite URL has no effect; use --table" in said
    with closing(sqlite3.connect(tmp_path / "shops.db")) as database:
        assert sorted(database.execute("select sku, price from ours")) == [("a", 1), ("b", 2), ("z", 3)]
        assert database.execute("select sku, price from theirs").fetchall() == [("b", 7)]


def test_a_mistyped_key_loses_no_item_and_draws_a_warning(command, site, rules, name, tmp_path):
    web = site(shop({"a": 1, "b": 1}))
    command.crawl(web.url, *rules, "--name", name, "--key", "SKU", "-o", "sqlite:///shop.db")
    [warning] = command.status(name)["warnings"]
    assert (warning["kind"], warning["detail"]) == ("empty-field", "2 of 2 items have no 'SKU'; check --key")
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        assert database.execute("select count(*) from items").fetchone() == (2,)


@pytest.mark.parametrize("key", [(), ("--key", "sku")], ids=["pages", "keys"])
def test_an_items_own_change_is_kept_and_compared(command, site, rules, name, key):
    rules[1].write_text(RULES.replace("price", "change"))
    web = site()
    for value, change in ((1, "new"), (2, "changed")):
        web.routes = shop({"a": value})
        [item] = command.crawl(web.url, *rules, "--changed-only", "--name", name, *key).records
        assert (item["own_change"], item["change"]) == (value, change)


def test_of_a_pages_items_that_share_a_key_the_last_counts_and_the_loss_is_warned_of(command, site, rules, name):
    def prices(*listed):
        web.routes["/"] = html("Shop", extra="".join(f"<li><b>a</b><i>{price}</i></li>" for price in listed))
        ran = command.crawl(web.url, *rules, "--changed-only", "--key", "sku", "--name", name)
        return [item["price"] for item in ran.records]

    web = site()
    assert prices(1, 2, 3) == [3]
    [warning] = command.status(name)["warnings"]
    assert (warning["kind"], warning["detail"][:28]) == ("fewer-items", "2 of 3 items share their key")
    assert prices(9, 2, 3) == []
    assert prices(3, 2) == [2]
    assert prices(2, 2) == []
    assert command.status(name)["warnings"] == []
