"""examples/django_search, as a visitor uses it."""

import sqlite3
import threading
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.django_app.conftest import ROOT, copy_project
from tests.support.databases import program
from tests.support.fleets import PATIENCE, until
from tests.support.ports import free_port
from tests.support.sites import html

MARKUP = "&lt;img src=x onerror=alert(1)&gt;"


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium", "chromium"))
        tab = browser.new_page()
        tab.set_default_timeout(PATIENCE * 1000)
        yield tab
        browser.close()


def submit(page, label, text, button):
    page.get_by_label(label).fill(text)
    with page.expect_navigation():
        page.get_by_role("button", name=button).click()


def shows(page, text):
    expect(page.locator("body")).to_contain_text(text, timeout=PATIENCE * 1000)


def test_a_site_is_added_followed_searched_and_refreshed(fleet, shell, site, page):
    copy_project(ROOT / "examples/django_search", shell)
    gate, port = threading.Event(), free_port()
    routes = {
        "/": html("Home", "/parsnip", "/odd", "/dead", extra="<p>We sell parsnips.</p>"),
        "/parsnip": html("Parsnip", "/slow", extra="<p>A sweet root.</p>"),
        "/odd": html(f"Odd {MARKUP}", extra=f"<p>Strange {MARKUP} text</p>"),
        "/slow": lambda visit: gate.wait(PATIENCE) and html("Slow"),
    }
    shop = site(routes, host="127.0.0.1")
    shell.run("manage.py", "migrate", command="python")
    web = shell.start("-u", "manage.py", "runserver", "--noreload", port, command="python")
    until(lambda: "Quit the server" in web.log, "the web server")
    assert "no issues" in web.log
    page.goto(f"http://127.0.0.1:{port}/")

    # The second passes Django's test of a URL and fails celeriac's, which must roll the site's row back.
    for wrong, complaint in [("no site", "Enter a valid URL"), ("ftp://127.0.0.1/", "is not an http or https URL")]:
        submit(page, "Add a site", wrong, "Crawl")
        shows(page, complaint)
        assert page.locator("#sites li").count() == 0

    submit(page, "Add a site", shop.origin, "Crawl")
    shows(page, "Waiting for a worker")
    shell.start("manage.py", "celeriac", "worker", command="python")
    shows(page, "Crawling")
    page.wait_for_function("document.querySelector('progress').value > 0")
    gate.set()
    shows(page, "Finished")
    shows(page, "4 pages · 1 failed (http-status)")

    submit(page, "Search the pages", "PARSNIP", "Search")
    assert page.locator("article h2").all_inner_texts() == ["Parsnip", "Home"]
    assert page.locator("article a").first.get_attribute("href") == f"{shop.origin}/parsnip"
    assert page.locator("mark").last.inner_text() == "parsnip"
    submit(page, "Search the pages", "strange <img", "Search")
    shows(page, "Strange <img src=x onerror=alert(1)> text")
    assert page.locator("img").count() == 0

    def rows():
        with closing(sqlite3.connect(shell.folder / "db.sqlite3")) as database:
            return dict(database.execute("select id, title from search_page"))

    before = rows()
    shop.routes["/slow"] = html("Quick")
    submit(page, "Add a site", shop.url, "Crawl")
    shows(page, "Finished")
    assert rows() == {row: title.replace("Slow", "Quick") for row, title in before.items()}

    fleet.redis.stop()
    page.reload()
    shows(page, "Redis is not answering")
    submit(page, "Search the pages", "quick", "Search")
    shows(page, "1 page found")


def test_the_migrations_are_up_to_date(shell):
    copy_project(ROOT / "examples/django_search", shell)
    assert "No changes" in shell.run("manage.py", "makemigrations", "--check", command="python").out
