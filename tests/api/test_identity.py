"""Every worker's instance of a spider knows its name and the crawl's seeds."""

import os
import time

import pytest

import celeriac
from tests.support.sites import html, pages

WORKERS = 2


class Who(celeriac.Spider):
    seeds = ["https://unused.example/"]

    def extract(self, response):
        # Until a second process has a page, so that one of the two did not open the crawl.
        self.state[str(os.getpid())] = True
        time.sleep(0.2 if len(self.state) < WORKERS else 0)
        yield {"name": self.name, "seeds": self.seeds, "process": os.getpid()}


def test_both_workers_know_them(crew, site):
    seeds = [site(pages(60)).url, site({"/": html("Other")}).url]
    items = crew.finish(crew.crawl(seeds, spider=Who, domain_concurrency=8))
    assert len({item["process"] for item in items}) == WORKERS
    assert [item for item in items if (item["name"], item["seeds"]) != ("Who", seeds)] == []


@pytest.mark.parametrize(("kind", "name"), [(Who, "Who"), (celeriac.Spider, "")])
def test_a_spider_in_a_unit_test_has_its_name_too(kind, name):
    assert kind.name == kind().name == name
