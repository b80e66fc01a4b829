"""Spiders as people write them who come from other crawlers."""

import dataclasses
from pathlib import Path

import pytest

import celeriac
from tests.features.members import PASSWORD, Members
from tests.support.fleets import until
from tests.support.sites import Answer, html, moved, pages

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


def no_b(item, spider):
    if item.get("title") == "B":
        raise celeriac.DropItem("b")
    return item


class Habits(celeriac.Spider):
    pipelines = (no_b,)

    def check_headers(self, url, status, headers, request):
        return status == 200 and not request.meta.get("is_unwanted")

    def parse(self, response, via):
        response.cookies["mine"] = response.cookies.pop("theirs") + "!"
        yield from response.follow_all(css="a", callback=self.page, errback=self.lost, cb_kwargs={"via": [via]})
        yield response.follow("/unwanted", meta={"is_unwanted": True}, cookies={"own": "1"}, jar="other")

    def page(self, response, via):
        yield {"title": response.title, "via": via}

    def lost(self, failure):
        yield {"title": str(failure.status), **failure.request.cb_kwargs}


def test_cb_kwargs_errbacks_drop_item_and_the_jar(crew, site):
    home = html("Home", "/moved", "/b", "/lost")
    home.headers["Set-Cookie"] = "theirs=1"
    web = site({"/": home, "/moved": moved("/a"), "/a": html("A"), "/b": html("B"), "/unwanted": html("No")})
    crawl = crew.crawl([celeriac.Request(web.url, cb_kwargs={"via": "seed"})], spider="Habits")
    items = sorted(crew.finish(crawl), key=lambda item: item["title"])
    assert items == [{"title": "404", "via": ["seed"]}, {"title": "A", "via": ["seed"]}]
    assert crawl.status().stats.items_dropped == 1
    assert crawl.explain(web.url + "unwanted").reason == "rejected"
    cookies = {visit.path: visit.headers["Cookie"] for visit in web.visits}
    assert (cookies["/a"], cookies["/unwanted"]) == ("mine=1!", "own=1")


class TwoSteps(celeriac.Spider):
    def sign_in(self, response):
        yield response.follow("/login?next=/", self.give_password, cb_kwargs={"user": "reader"})

    def give_password(self, response, user):
        yield response.submit({"user": user, "pass": PASSWORD})


def test_a_login_by_callbacks_is_repeated_and_never_stored(crew, site):
    members = Members(site, lasts=8)
    crawl = crew.crawl(members.url, spider="TwoSteps", login=members.login(fields={}, callback="sign_in"))
    assert sorted(item["title"] for item in crew.finish(crawl)) == members.titles
    assert members.logins == 2
    crew.redis.client.config_set("rdbcompression", "no")
    crew.redis.client.save()
    stored = Path(crew.redis.folder, "dump.rdb").read_bytes()
    assert b"sign_in" in stored
    assert b"ro0t" not in stored
