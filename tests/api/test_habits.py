"""Spiders as people write them who come from other crawlers."""

import dataclasses

import pytest

import celeriac
from tests.support.fleets import until
from tests.support.sites import Answer, html, pages

WORKERS = 2


class ByName(celeriac.Spider):
    def __init__(self, category=None, size="any", **kwargs):
        super().__init__(**kwargs)
        self.got = [category, size]

    def parse(self, response):
        yield {"got": self.got}


class AllAtOnce(ByName):
    def __init__(self, args):
        self.got = [args["category"], "any"]


@pytest.mark.parametrize("spider", [ByName, AllAtOnce])
def test_a_constructor_gets_the_arguments_that_it_names(crew, site, spider):
    crawl = crew.crawl(site(pages(1)).url, spider=spider, args={"category": "toys", "other": 1})
    assert crew.finish(crawl) == [{"got": ["toys", "any"]}]


class Computed(celeriac.Spider):
    @property
    def seeds(self):
        return [self.args["url"]]

    def open(self):
        yield from self.seeds


def test_seeds_may_be_a_property(crew, site):
    assert len(crew.finish(crew.crawl(spider=Computed, args={"url": site(pages(2)).url}))) == 2
    assert len(crew.finish(crew.crawl(site(pages(3)).url, spider=Computed))) == 3


class Ported(celeriac.Spider):
    allowed_domains = ["shop.example"]
    start_urls = ["https://shop.example/"]
    closed = False

    def start_requests(self):
        raise AssertionError

    def check_url(self, url):
        return bool(self.allowed_domains)


def test_scrapys_names_are_warned_of_unless_the_spider_has_ours_too(crew, site):
    crew.finish(crew.crawl(site(pages(1)).url, spider=Ported))
    log = until(lambda: next((each.log for each in crew.workers if "Ported.start_urls" in each.log), None))
    assert "Ported.start_requests is Scrapy's" in log
    assert "allowed_domains" not in log
    assert "Ported.closed" not in log


@dataclasses.dataclass
class Row:
    _id: str


class Lenient(celeriac.Spider):
    def check_headers(self, url, status, headers):
        return status == 404 or super().check_headers(url, status, headers)

    def parse(self, response):
        yield response.follow("/plain.json")
        yield response.follow("/named.json", self.named)
        yield response.follow("/refused", meta={"row": Row("half-built")})

    def named(self, response):
        yield Row(response.json())

    def on_error(self, failure):
        yield failure.meta["row"]


def test_the_default_header_check_knows_of_a_callback_and_a_failure_has_its_meta(crew, site):
    data = Answer('"data"', kind="application/json")
    web = site({"/": html("Home"), "/plain.json": data, "/named.json": data, "/refused": Answer(status=403)})
    crawl = crew.crawl(web.url, spider=Lenient)
    assert sorted(item["_id"] for item in crew.finish(crawl)) == ["data", "half-built"]
    assert [failure.meta for failure in crawl.failures()] == [{"row": {"_id": "half-built"}}]


class Counts(celeriac.Spider):
    def extract(self, response):
        self.state["text"] = "x"
        with pytest.raises(celeriac.BadInput, match="whole number"):
            self.state.increment("text")
        yield {"number": self.state.increment("pages", 2), "is_read": self.state["pages"] >= 2}


def test_no_two_pages_get_the_same_count(crew, site):
    items = crew.finish(crew.crawl(site(pages(100)).url, spider=Counts))
    assert len({item["number"] for item in items if item["is_read"]}) == 100


def test_in_a_unit_test_the_state_acts_as_in_a_crawl():
    spider = Counts()
    assert [next(spider.extract(None))["number"] for _ in range(2)] == [2, 4]
    spider.state.setdefault("list", []).append(1)
    assert spider.state["list"] == []
