"""examples/django_search, as a visitor uses it."""

import base64
import sqlite3
import threading
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.django_app.conftest import ROOT, copy_project
from tests.support.databases import program
from tests.support.fleets import PATIENCE, Fleet, Redis, until
from tests.support.ports import free_port
from tests.support.sites import Answer, html, moved

EXAMPLE = ROOT / "examples/django_search"
MARKUP = "&lt;img src=x onerror=alert(1)&gt;"


def article(title, text, *links, head=""):
    return html(title, *links, extra=f"{head}<nav>Menu</nav><main><p>{text}</p></main>")


def held(gate, answer):
    return lambda visit: gate.wait(PATIENCE) and answer


class Example:
    """The running project, and a browser's tab on it."""

    def __init__(self, fleet, tab):
        self.fleet, self.shell, self.tab = fleet, fleet.shell, tab
        copy_project(EXAMPLE, self.shell)
        with (self.shell.folder / "project/settings.py").open("a") as settings:
            settings.write('SEARCH_CRAWL |= {"domains": {}, "delay": 0, "retries": 0}\n')
        self.manage("migrate")
        port = free_port()
        self.web = self.shell.start("-u", "manage.py", "runserver", "--noreload", port, command="python")
        until(lambda: "Quit the server" in self.web.log, "the web server")
        assert "no issues" in self.web.log
        tab.goto(f"http://127.0.0.1:{port}/")
        self.cards = tab.locator("#sites > li")

    def manage(self, *args):
        return self.shell.run("manage.py", *args, command="python")

    def start_worker(self):
        return self.shell.start("manage.py", "celeriac", "worker", "--concurrency", 4, command="python")

    def press(self, button):
        with self.tab.expect_navigation():
            self.tab.get_by_role("button", name=button, exact=True).first.click()

    def add(self, url):
        self.tab.get_by_label("Add a site").fill(url)
        self.press("Crawl")

    def search(self, query):
        self.tab.get_by_label("Search the pages").fill(query)
        self.press("Search")
        return self.tab.locator("article h2").all_inner_texts()

    def shows(self, text):
        expect(self.tab.locator("body")).to_contain_text(text, timeout=PATIENCE * 1000, use_inner_text=True)

    def urls(self):
        """Returns the stored pages' URLs, once SQLite has found that the index agrees with them."""
        with closing(sqlite3.connect(self.shell.folder / "search.sqlite3", timeout=PATIENCE)) as database:
            database.execute("insert into search_index (search_index, rank) values ('integrity-check', 1)")
            return sorted(url for (url,) in database.execute("select url from search_page"))


@pytest.fixture
def example(shell):
    with Redis(appendonly="yes") as server, closing(shell), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium", "chromium"))
        tab, errors, fleet = browser.new_page(), [], Fleet(shell, server)
        tab.set_default_timeout(PATIENCE * 1000)
        tab.on("pageerror", lambda error: errors.append(error))
        with closing(browser), closing(fleet.client):
            yield (running := Example(fleet, tab))
        assert not errors
        assert "Traceback" not in running.web.log


def test_a_site_is_added_followed_searched_refreshed_and_removed(example, site):
    gate, tab = threading.Event(), example.tab
    links = ["/parsnip", "/odd", "/dead", "/hidden", "/deleted", "/old"]
    routes = {
        "/": article("Home", "We sell parsnips, root and sweet.", *links, "/unlinked"),
        "/parsnip": article("Parsnip", "A sweet root.", "/slow"),
        "/odd": article(f"Odd {MARKUP}", f"Strange {MARKUP} Éclair"),
        "/hidden": article("Hidden", "A secret root.", head='<meta name="robots" content="noindex">'),
        "/slow": held(gate, article("Slow", "A late one.")),
        **{path: article(path, f"This is {path}.") for path in ("/deleted", "/unlinked", "/old")},
    }
    shop = site(routes, host="127.0.0.1")
    shop.routes["/index.html"] = lambda visit: shop.routes["/"]

    # The second passes Django's test of a URL and fails celeriac's, which must roll the site's row back.
    for wrong, complaint in [("no site", "Enter a valid URL"), ("ftp://127.0.0.1/", "is not an http or https URL")]:
        example.add(wrong)
        example.shows(complaint)
        assert example.cards.count() == 0

    example.add(shop.origin)
    example.shows("Waiting for a worker")
    example.start_worker()
    example.add(f"{shop.origin}/index.html")
    example.shows("was being crawled already")
    tab.get_by_text("1 failed").click()
    tab.locator("#sites strong").select_text()
    gate.set()
    example.shows("Finished")
    example.shows("7 pages")
    example.shows(f"{shop.origin}/dead")
    assert tab.evaluate("getSelection().toString()") == f"127.0.0.1:{shop.port}"
    assert example.cards.count() == 1

    assert example.search("PARSNIP") == ["Parsnip", "Home"]
    assert tab.locator("article a").first.get_attribute("href") == f"{shop.origin}/parsnip"
    assert tab.locator("mark").last.inner_text() == "parsnips"
    assert len(example.search("strange <img")) == 1
    example.shows("Strange <img src=x onerror=alert(1)> Éclair")
    assert tab.locator("img").count() == 0
    counts = {"sweet root": 2, '"sweet root"': 1, "“sweet root”": 1, '"root': 2, "éclair": 1, "eclair": 1}
    counts |= {"sweet & root": 2, "secret": 0, "menu": 0, "sweet OR late": 0, "title:(* NEAR\0": 0, '"': 0}
    for query, count in counts.items():
        assert tab.request.get(tab.url.partition("?")[0], params={"q": query}).text().count("<article>") == count, query

    del shop.routes["/deleted"]
    shop.routes["/"] = article("Home", "We sell parsnips.", *links)
    shop.routes |= {"/old": moved("/new", 301), "/new": shop.routes["/old"], "/slow": article("Quick", "Early.")}
    example.press("Crawl again")
    example.shows("Finished")
    home, *paths = (url.removeprefix(shop.origin) for url in example.urls())
    assert home in ("/", "/index.html")
    assert paths == ["/new", "/odd", "/parsnip", "/slow"]
    assert (example.search("early"), example.search("late")) == (["Quick"], [])

    example.press("Remove")
    assert (example.cards.count(), example.urls()) == (0, [])
    assert [crawl.status().state for crawl in example.fleet.client.list()] == ["stopped"]


@pytest.mark.long
def test_a_site_that_is_down_keeps_its_pages_and_its_password_is_never_shown(example, site):
    pages = {"/": article("Home", "Roots.", "/a", "/dead"), "/a": article("A", "More roots.")}
    login = "Basic " + base64.b64encode(b"reader:s3same").decode()

    def guarded(visit):
        is_in = visit.headers.get("Authorization") == login
        return pages.get(visit.path, Answer(status=404)) if is_in else Answer(status=401)

    shop = site(dict.fromkeys(["/", "/a", "/dead"], guarded), host="127.0.0.1")
    example.start_worker()
    example.add(shop.url.replace("//", "//reader:s3same@"))
    example.shows("Finished")
    assert len(example.search("roots")) == 2
    assert "s3same" not in example.tab.content()
    assert not any(b"s3same" in file.read_bytes() for file in example.shell.folder.glob("search.sqlite3*"))

    example.press("Crawl again")
    example.shows("No page could be read")
    pages = dict.fromkeys(pages, Answer(status=500))
    example.add(shop.url.replace("//", "//reader:s3same@"))
    example.shows("No page could be read")
    assert len(example.search("roots")) == 2


@pytest.mark.long
def test_a_page_that_two_sites_have_is_found_once(example, site):
    shop = site({"/": article("Home", "Roots.")}, host="127.0.0.1")
    example.start_worker()
    for url in (shop.url, site({"/": moved(shop.url, 301)}, host="127.0.0.1").url):
        example.add(url)
    until(lambda: len(example.urls()) == 2)
    assert example.search("roots") == ["Home"]
    example.press("Remove")
    assert example.search("roots") == ["Home"]


@pytest.mark.long
def test_the_card_tells_the_truth_through_outages_a_stop_and_a_fresh_start(example, site):
    gate, redis = threading.Event(), example.fleet.redis
    routes = {"/": article("Home", "Roots.", "/slow"), "/slow": held(gate, article("Slow", "More roots."))}
    shop = site(routes, host="127.0.0.1")
    redis.stop()
    example.add(shop.url)
    example.shows("has not started")
    redis.start()
    example.tab.reload()
    example.shows("has not started")

    example.press("Crawl again")
    example.shows("Waiting for a worker")
    redis.client.flushall()
    example.shows("Redis has lost the crawl")

    example.start_worker()
    example.press("Crawl again")
    example.shows("1 page")
    redis.stop()
    example.shows("Redis is not answering")
    assert example.search("roots") == ["Home"]
    redis.start()
    example.shows("Crawling")
    gate.set()
    example.shows("Finished")
    example.shows("2 pages")

    redis.stop()
    example.add(shop.url)
    redis.start()
    example.tab.reload()
    example.shows("has not started")

    gate.clear()
    shop.routes["/slow"] = held(gate, article("Slow", "Other roots.", "/last"))
    shop.routes["/last"] = article("Last", "The last roots.")
    shop.everything.clear()
    example.press("Crawl again")
    until(lambda: "/slow" in shop.paths)
    example.press("Stop")
    gate.set()
    example.shows("Stopped")
    assert "/last" not in shop.paths

    gate.clear()
    shop.routes["/last"] = held(gate, shop.routes["/last"])
    example.press("Crawl again")
    old = example.fleet.client.list()[0]
    example.manage("flush", "--no-input")
    other = site({"/": article("Other", "Leaves.")}, host="127.0.0.1")
    example.add(other.url)
    gate.set()
    assert old.wait(PATIENCE).error is None
    example.shows("Finished")
    assert example.urls() == [other.url]


def test_the_migrations_are_up_to_date(shell):
    copy_project(EXAMPLE, shell)
    assert "No changes" in shell.run("manage.py", "makemigrations", "--check", command="python").out
