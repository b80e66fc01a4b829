"""Each hook and attribute of a spider, in a real crawl."""

import dataclasses
import datetime
import decimal
import json
from pathlib import Path

import pydantic
import pytest
import requests

import celeriac
from celeriac import pipelines
from tests.support.fleets import PATIENCE, json_lines
from tests.support.sites import Answer, html, in_turn, pages, plain

WORKERS = 2


def titles(items):
    return sorted(item["title"] for item in items)


def note(spider, **fields):
    with Path(spider.args["notes"]).open("a") as notes:
        notes.write(json.dumps(fields) + "\n")


class Shop(celeriac.Spider):
    name = "shop"
    options = {"args": {"currency": "EUR", "unit": "kg"}}

    def parse(self, response):
        for href in response.css("a[href^='/p']::attr(href)").getall():
            yield response.follow(href, callback=self.product, meta={"list": response.url})

    def product(self, response):
        return {"title": response.css("title::text").get(), **response.meta, **self.args, "depth": response.depth}


def test_parse_follows_only_what_it_yields_and_callbacks_get_meta_and_args(crew, site):
    shop = site({"/": html("Home", "/p1", "/other"), "/p1": html("One", "/p2")})
    items = crew.finish(crew.crawl(shop.url, spider="shop", args={"currency": ["GBP"]}))
    assert items == [{"title": "One", "list": shop.url, "currency": ["GBP"], "unit": "kg", "depth": 1}]
    assert shop.paths == ["/", "/p1"]


class Picky(celeriac.Spider):
    def check_url(self, url):
        return "private" not in url

    def check_headers(self, url, status, headers):
        return status in (200, 404) and headers["content-type"] == "text/plain"

    def find_links(self, response):
        return response.text.split()

    def extract(self, response):
        yield {"path": response.url.rpartition("/")[2], "status": response.status}


class PickyChild(Picky):
    def parse(self, response):
        yield from super().parse(response)


@pytest.mark.parametrize("spider", [Picky, PickyChild])
def test_hooks_choose_urls_bodies_and_links(crew, site, spider):
    routes = {"/": plain("a private page gone mailto:x@y"), "/a": plain(""), "/page": html("Page")}
    web = site(routes | {"/gone": Answer("", 404, kind="text/plain")})
    crawl = crew.crawl(web.url, spider=spider)
    assert {item["path"]: item["status"] for item in crew.finish(crawl)} == {"": 200, "a": 200, "gone": 404}
    assert sorted(web.paths) == ["/", "/a", "/gone", "/page"]
    assert [crawl.explain(web.url + path).reason for path in ("private", "page")] == ["rejected", "rejected"]


class Fallback(celeriac.Spider):
    def on_error(self, failure):
        yield {"title": f"{failure.reason} {failure.status} {failure.attempts} {failure.url} {failure.parent}"}
        yield celeriac.Request("/mirror")


def test_on_error_hears_of_a_url_once_it_has_failed_for_good(crew, site):
    web = site({"/": html("Home", "/bad"), "/bad": Answer(status=500), "/mirror": html("Mirror")})
    items = crew.finish(crew.crawl(web.url, spider=Fallback, retries=1))
    assert titles(items) == ["Home", "Mirror", f"http-status 500 2 {web.url}bad {web.url}"]


class Life(celeriac.Spider):
    def open(self):
        note(self, opened=list(self.seeds))
        self.state["token"] = {"from": "open"}
        yield {"title": "from open"}
        yield from self.seeds

    def extract(self, response):
        first = self.state.setdefault("first", response.url)
        yield {"title": response.url, "token": self.state["token"], "first": first, "crawl": self.crawl.name}

    def store(self, items):
        note(self, stored=items)

    def close(self, reason):
        note(self, closed=reason, state=sorted(self.state))


def test_open_and_close_run_once_around_store_and_all_workers_share_the_state(crew, site, tmp_path):
    web, notes = site(pages(40)), tmp_path / "notes"
    items = crew.finish(crew.crawl(web.url, spider=Life, name="life", args={"notes": str(notes)}))
    opened, *batches, closed = json_lines(notes.read_text())
    assert opened == {"opened": [web.url]}
    assert closed == {"closed": "finished", "state": ["first", "token"]}
    stored = {key: item for batch in batches for key, item in batch["stored"].items()}
    assert titles(stored.values()) == titles(items)
    assert len(items) == 41
    assert all(item | {"token": {"from": "open"}, "first": web.url, "crawl": "life"} == item for item in items[1:])


def test_an_items_id_is_the_same_when_its_page_is_crawled_again(crew, site, tmp_path):
    web, ids = site(pages(5)), []
    for notes in (tmp_path / "first", tmp_path / "second"):
        crew.finish(crew.crawl(web.url, spider=Life, args={"notes": str(notes)}))
        batches = [line.get("stored", {}) for line in json_lines(notes.read_text())]
        ids.append({key: item["title"] for batch in batches for key, item in batch.items()})
    assert ids[0] == ids[1]
    assert len(ids[0]) == 6


class OwnSeeds(celeriac.Spider):
    options = {"max_depth": 1, "user_agent": "own/1"}

    def __init__(self):
        self.seeds = [self.args["start"]]


def test_a_spiders_seeds_and_options_are_defaults(crew, site):
    web = site({"/": html("0", "/1"), "/1": html("1", "/2"), "/2": html("2")})
    assert titles(crew.finish(crew.crawl(spider=OwnSeeds, args={"start": web.url}))) == ["0", "1"]
    assert {visit.headers["User-Agent"] for visit in web.everything} == {"own/1"}
    given = crew.crawl(web.url + "2", spider=OwnSeeds, args={"start": web.url}, user_agent="given/1")
    assert titles(crew.finish(given)) == ["2"]
    assert web.visits[-1].headers["User-Agent"] == "given/1"


class Stops(celeriac.Spider):
    def parse(self, response):
        self.crawl.stop()
        yield from super().parse(response)


def test_a_spider_can_stop_its_crawl(crew, site):
    web = site(pages(5))
    status = crew.crawl(web.url, spider=Stops).wait(PATIENCE)
    assert (status.reason, status.pages, status.queued, web.paths) == ("requested", 1, 4, ["/"])


class WithSession(celeriac.Spider):
    def session(self):
        session = requests.Session()
        session.auth = ("user", "pass")
        session.headers["X-Team"] = "red"
        return session


def test_the_session_gives_its_login_and_headers(crew, site):
    web = site({"/": html("Home")})
    crew.finish(crew.crawl(web.url, spider=WithSession))
    assert [web.visits[0].headers[name] for name in ("Authorization", "X-Team")] == ["Basic dXNlcjpwYXNz", "red"]


class Product(pydantic.BaseModel):
    name: str = pydantic.Field(alias="productName")
    price: decimal.Decimal


@dataclasses.dataclass
class Shelf:
    products: list
    day: datetime.date


class Kinds(celeriac.Spider):
    def parse(self, response):
        yield Product(productName="Yam", price="1.10")
        yield Shelf([Product(productName="Oca", price=2)], datetime.date(2030, 1, 2))
        yield {"set": {1}, "lazy": map(str.upper, "ab"), 3: None}


def test_items_are_dicts_dataclasses_or_models(crew, site):
    assert crew.finish(crew.crawl(site({"/": html("Home")}).url, spider=Kinds)) == [
        {"name": "Yam", "price": "1.10"},
        {"products": [{"name": "Oca", "price": "2"}], "day": "2030-01-02"},
        {"set": [1], "lazy": ["A", "B"], "3": None},
    ]


class Patient(celeriac.Spider):
    def parse(self, response):
        firsts = [self.first_time("key"), self.first_time("key")]
        yield {"title": response.css("title::text").get(), "firsts": firsts}
        if "Wait" in response.text:
            raise celeriac.Retry(after=self.args["after"])


def test_retry_asks_again_after_the_wait_and_keeps_nothing_of_the_first_try(crew, site):
    web = site({"/": in_turn(html("Wait"), html("Ready"))})
    items = crew.finish(crew.crawl(web.url, spider=Patient, args={"after": 0.5}))
    assert items == [{"title": "Ready", "firsts": [True, False]}]
    assert web.visits[1].at - web.visits[0].at >= 0.5


def test_retry_uses_up_the_crawls_retries_and_the_crawl_can_try_again_later(crew, site):
    web = site({"/": html("Wait")})
    crawl = crew.crawl(web.url, spider=Patient, args={"after": 0}, retries=2)
    assert crew.finish(crawl) == []
    assert [(each.reason, each.attempts) for each in crawl.failures()] == [("spider-error", 3)]
    assert "no retry left" in crawl.failures()[0].error
    web.routes["/"] = html("Ready")
    assert crawl.retry() == 1
    assert titles(crew.finish(crawl)) == ["Ready"]


def tagged(tag):
    def middleware(request, send, spider):
        request.headers["X-Way"] = request.headers.get("X-Way", "") + tag
        response = send(request)
        response.body += tag.encode()
        return response

    return middleware


def cache(request, send, spider):
    if request.url.endswith("/cached"):
        return celeriac.Response(request, 200, {"Content-Type": "text/html"}, b"cache ")
    return send(request)


def wait_for_202(request, send, spider):
    response = send(request)
    if response.status == 202:
        raise celeriac.Retry(after=0)
    return response


class Layers(celeriac.Spider):
    middlewares = [tagged("a"), tagged("b"), cache, wait_for_202]

    def extract(self, response):
        yield {"title": response.text}


def test_middlewares_nest_and_may_answer_or_ask_again(crew, site):
    web = site({"/": in_turn(Answer(status=202), Answer("live "))})
    assert titles(crew.finish(crew.crawl([web.url, web.url + "cached"], spider=Layers))) == ["cache ba", "live ba"]
    assert [(visit.path, visit.headers["X-Way"]) for visit in web.visits] == [("/", "ab")] * 2


class Refined(celeriac.Spider):
    pipelines = [
        pipelines.require("productName"),
        pipelines.drop_repeats("productName"),
        pipelines.validate(Product),
        lambda item, spider: item | {"shop": spider.args["shop"]},
    ]

    def extract(self, response):
        yield from ({"productName": name, "price": 1} for name in ("", "Yam", "Yam", response.url))
        yield {"productName": f"free {response.url}", "price": "none"}


def test_pipelines_run_in_order_and_repeats_are_dropped_over_all_workers(crew, site):
    web = site(pages(30))
    crawl = crew.crawl(web.url, spider=Refined, args={"shop": "s"})
    expected = sorted(["Yam", *(web.origin + path for path in web.routes)])
    items = sorted(crew.finish(crawl), key=lambda item: item["name"])
    assert items == [{"name": name, "price": "1", "shop": "s"} for name in expected]
    assert (crawl.status().stats.items_scraped, crawl.status().stats.items_dropped) == (31, 119)


RULES = [
    {
        "match": "/catalog",
        "each": ".product",
        "fields": {
            "name": "h2::text",
            "price": {"css": "b::text", "regex": r"[\d.]+", "type": "float", "required": True},
            "tags": {"xpath": ".//li/text()", "all": True},
        },
    },
    {"match": "/api", "fields": {"name": {"json": "shop.name"}}},
]


class Ruled(celeriac.Spider):
    options = {"rules": RULES}


@pytest.mark.parametrize("options", [{"rules": RULES}, {"spider": Ruled}])
def test_rules_extract_in_a_crawl(crew, site, options):
    products = "<div class=product><h2>Yam</h2><b>£4.50</b><li>a<li>b</div><div class=product><h2>Priceless</h2></div>"
    api = Answer('{"shop": {"name": "Cellar"}}', kind="application/json")
    web = site({"/": html("Home", "/catalog", "/api"), "/catalog": Answer(products), "/api": api})
    assert sorted(crew.finish(crew.crawl(web.url, **options)), key=lambda item: item["url"]) == [
        {"url": web.url + "api", "name": "Cellar"},
        {"url": web.url + "catalog", "name": "Yam", "price": 4.5, "tags": ["a", "b"]},
    ]
