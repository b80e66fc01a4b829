"""Seeds that are added before a worker has opened the crawl."""

import pytest

from tests.support.fleets import PATIENCE
from tests.support.sites import html

SPIDERS = """
import celeriac

class Seeded(celeriac.Spider):
    seeds = [HOME]

class Opening(celeriac.Spider):
    def open(self):
        yield from (celeriac.Request(seed + "opened") for seed in self.seeds)

class Bare(celeriac.Spider):
    pass
"""


@pytest.fixture
def web(site):
    return site({f"/{path}": html(path or "own") for path in ("", "given", "added", "opened")})


def start_worker(fleet, web):
    fleet.worker("--spiders", fleet.shell.write("spiders.py", SPIDERS.replace("HOME", repr(web.url))))


def titles(fleet, crawl):
    return sorted(item["title"] for item in fleet.finish(crawl))


def test_they_take_the_place_of_no_other_seeds(fleet, web):
    starts = [("Seeded", ()), ("Seeded", web.url + "given"), ("Opening", web.url), ("Bare", ())]
    crawls = [fleet.crawl(seeds, spider=spider) for spider, seeds in starts]
    for crawl in crawls:
        crawl.add(web.url + "added")
    start_worker(fleet, web)
    found = [titles(fleet, crawl) for crawl in crawls]
    assert found == [["added", "own"], ["added", "given"], ["added", "opened"], ["added"]]


def test_a_crawl_that_stopped_for_want_of_seeds_opens_with_those_of_its_resume(fleet, web):
    start_worker(fleet, web)
    assert fleet.crawl(spider="Bare", name="bare").wait(PATIENCE).reason == "error"
    assert titles(fleet, fleet.crawl(web.url + "given", spider="Bare", name="bare")) == ["given"]
