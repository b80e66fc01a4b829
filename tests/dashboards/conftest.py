import pytest
from playwright.sync_api import expect, sync_playwright

from tests.dashboards.flower import LOGIN, new_tab, start_flower
from tests.support.databases import program
from tests.support.fleets import PATIENCE, new_fleet, until
from tests.support.sites import Answer, html, in_turn

TITLE = "<img src=x onerror=alert(1)> [red]roots\x1b[2J"


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with new_fleet(tmp_path_factory.mktemp("fleet")) as made:
        made.worker()
        yield made


@pytest.fixture
def web(site):
    home = html(TITLE.replace("<", "&lt;"), "/late", "/a")
    return site({"/": home, "/a": html("A"), "/late": in_turn(Answer(status=404), html("Late"))})


@pytest.fixture
def warned(fleet, site):
    """A finished crawl whose one page is an empty shell."""
    made = fleet.crawl(site({"/": Answer('<div id="app"></div><script src="a.js"></script>')}).url, name="shell")
    made.wait(PATIENCE)
    yield made
    made.delete()


@pytest.fixture
def crawl(fleet, web):
    """It is idle, with two pages and one failure."""
    made = fleet.crawl(web.url, name="garden", persistent=True)
    until(lambda: made.status().state == "idle")
    yield made
    made.delete()


@pytest.fixture(scope="module")
def flower(fleet):
    return start_flower(fleet.shell, "--basic-auth", ":".join(LOGIN), "--url-prefix", "ops/flower")


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield (made := playwright.chromium.launch(executable_path=program("chromium", "chromium")))
        made.close()


@pytest.fixture
def page(browser, flower):
    with new_tab(browser, flower) as tab:
        yield tab
