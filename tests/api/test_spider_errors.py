"""A mistake in a spider names the spider, the line and the URL, and costs that page alone."""

import itertools
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
import requests

import celeriac
from tests.support.fleets import PATIENCE
from tests.support.sites import html

LINES = Path(__file__).read_text().splitlines()


def line_of(mark):
    (number,) = (number for number, line in enumerate(LINES, 1) if line.endswith(f"# {mark}"))
    return f"(test_spider_errors.py, line {number},"


def is_due(spider, mistake, url):
    return spider.args["mistake"] == mistake and url.endswith("/bad")


def raises(request, send, spider):
    if is_due(spider, "middleware", request.url):
        raise KeyError("token")  # middleware
    if is_due(spider, "second_send", request.url):
        send(request)
        return send(request)  # second_send
    if is_due(spider, "text_body", request.url):
        return celeriac.Response(request, body="text")  # text_body
    return send(request)


def forgets(request, send, spider):  # no_response
    response = send(request)
    return None if is_due(spider, "no_response", request.url) else response


def divides(item, spider):
    return 1 / 0 if is_due(spider, "pipeline", item["url"]) else item  # pipeline


def spoils(item, spider):  # pipeline_result
    return True if is_due(spider, "pipeline_result", item["url"]) else item


class Unspeakable(Exception):
    def __str__(self):
        raise RuntimeError


class Clumsy(celeriac.Spider):
    name = "clumsy"
    middlewares = [raises, forgets]
    pipelines = [divides, spoils]

    def check_headers(self, url, status, headers):
        return headers["X-Absent"] if is_due(self, "headers", url) else True  # headers

    def check_url(self, url):
        return url.nothing if is_due(self, "url", url.removesuffix("/behind")) and "behind" in url else True  # url

    def find_links(self, response):
        if is_due(self, "endless_links", response.url):
            while True:
                yield "/"  # endless_links
        if is_due(self, "selector_links", response.url):
            yield from response.css("a")  # selector_links
        yield from super().find_links(response)

    def extract(self, response):
        mistake = getattr(self, self.args["mistake"], None) if response.url.endswith("/bad") else None
        return mistake(response) if mistake else super().extract(response)

    def exception(self, response):
        yield {"url": "lost with its page"}
        yield {"price": float("free")}  # exception

    def in_a_library(self, response):
        yield {"price": response.xpath("//[").get()}  # in_a_library

    def long_message(self, response):
        raise ValueError("page " * 5000)  # long_message

    def no_message(self, response):
        raise Unspeakable  # no_message

    def exit(self, response):
        sys.exit(1)  # exit

    def recursion(self, response):
        return self.recursion(response)  # recursion

    def unknown_callback(self, response):
        yield response.follow("/x", callback="extarct")  # unknown_callback

    def unknown_fetcher(self, response):
        yield response.follow("/x", fetcher="browsr")  # unknown_fetcher

    def no_link(self, response):
        yield response.follow(response.css("a.next::attr(href)").get())  # no_link

    def bare_link(self, response):
        yield "/next"  # bare_link

    def unserialisable(self, response):
        yield {"title": response.css("title")}  # unserialisable

    def caught(self, response):
        try:
            yield {"response": response}
        except Exception:
            raise ValueError("mine") from None  # caught

    def changed_meta(self, response):
        request = response.follow("/x")
        request.meta["response"] = response
        yield request  # changed_meta

    def endless(self, response):
        while True:
            yield {}  # endless

    def endless_nothing(self, response):
        while True:
            yield  # endless_nothing

    def endless_field(self, response):
        yield {"numbers": itertools.count()}  # endless_field

    def endless_wait(self, response):
        raise celeriac.Retry(after=float("inf"))  # endless_wait

    def state_value(self, response):
        self.state["response"] = response  # state_value


@pytest.mark.parametrize(
    ("mistake", "said"),
    [
        ("exception", "ValueError: could not convert"),
        ("in_a_library", "XPath error"),
        ("long_message", "page page"),
        ("no_message", "Unspeakable"),
        ("exit", "SystemExit"),
        ("recursion", "RecursionError"),
        ("unknown_callback", "did you mean 'extract'?"),
        ("unknown_fetcher", "did you mean 'browser'?"),
        ("no_link", "not None"),
        ("bare_link", "response.follow"),
        ("unserialisable", "JSON"),
        ("caught", "mine"),
        ("changed_meta", "meta cannot be written as JSON"),
        ("endless", "more than 100,000"),
        ("endless_nothing", "more than 100,000"),
        ("endless_field", "JSON"),
        ("endless_links", "more than 100,000 links"),
        ("endless_wait", "a year at most"),
        ("selector_links", "links as strings"),
        ("state_value", "JSON"),
        ("headers", "KeyError"),
        ("url", "AttributeError"),
        ("middleware", "KeyError: 'token'"),
        ("second_send", "works once"),
        ("text_body", "body is bytes"),
        ("no_response", "forgets returned None"),
        ("pipeline", "ZeroDivisionError"),
        ("pipeline_result", "not True"),
    ],
)
def test_a_mistake_is_named_and_costs_its_page_alone(crew, site, mistake, said):
    web = site({"/": html("Home", "/a", "/bad", "/z"), "/bad": html("Bad", "/bad/behind")})
    web.otherwise = html("Good")
    crawl = crew.crawl(web.url, spider="clumsy", args={"mistake": mistake})
    assert {item["url"].removeprefix(web.origin) for item in crew.finish(crawl)} - {"/bad/behind"} == {"/", "/a", "/z"}
    (failure,) = crawl.failures()
    assert (crawl.status().reason, failure.url, failure.reason) == ("finished", web.url + "bad", "spider-error")
    assert failure.error.startswith("spider clumsy: ")
    assert said in failure.error
    assert line_of(mistake) in failure.error
    assert any(failure.url in line and line_of(mistake) in line for line in crew.workers[0].log.splitlines())


def test_the_links_of_a_page_that_raises_are_still_followed(crew, site):
    web = site({"/bad": html("Bad", "/behind"), "/behind": html("Behind")})
    items = crew.finish(crew.crawl(web.url + "bad", spider="clumsy", args={"mistake": "exception"}))
    assert [item["title"] for item in items] == ["Behind"]


class Returns(celeriac.Spider):
    def a_list(self, response):  # a_list
        return [{"response": response}]

    def a_number(self, response):  # a_number
        return 5

    async def a_coroutine(self, response):  # a_coroutine
        yield {}


@pytest.mark.parametrize(("callback", "said"), [("a_list", "JSON"), ("a_number", "no item"), ("a_coroutine", "async")])
def test_a_wrong_return_value_names_the_callbacks_line(crew, site, callback, said):
    crawl = crew.crawl(celeriac.Request(site({"/": html("Home")}).url, callback), spider=Returns)
    assert crew.finish(crawl) == []
    assert said in crawl.failures()[0].error
    assert line_of(callback) in crawl.failures()[0].error


class BadOnError(celeriac.Spider):
    def on_error(self, failure):
        raise KeyError("on_error")  # on_error


def test_a_mistake_in_on_error_is_listed_with_the_failure_that_it_heard_of(crew, site):
    crawl = crew.crawl(site().url, spider=BadOnError)
    assert crawl.wait(PATIENCE).failed == {"spider-error": 1}
    [failure] = crawl.failures()
    assert line_of("on_error") in failure.error
    assert (failure.status, failure.error.endswith("failed as http-status")) == (404, True)


def downloads(item, spider):
    if item["url"].endswith("/bad"):
        raise requests.ConnectionError("the image's server hung up")
    return item


class Downloads(celeriac.Spider):
    pipelines = [downloads]


def test_a_pipeline_that_cannot_reach_a_server_fails_its_page_alone(crew, site):
    web = site({"/": html("Home", "/bad", "/good"), "/bad": html("Bad"), "/good": html("Good")})
    crawl = crew.crawl(web.url, spider=Downloads)
    assert sorted(item["title"] for item in crew.finish(crawl)) == ["Good", "Home"]
    assert crawl.status().failed == {"spider-error": 1}


class Unmigrated(celeriac.Spider):
    def store(self, items):
        with closing(sqlite3.connect(":memory:")) as database:
            database.execute("insert into absent values (1)")


def test_a_missing_table_is_no_outage(crew, site):
    status = crew.crawl(site({"/": html("Home")}).url, spider=Unmigrated).wait(PATIENCE)
    assert (status.reason, "no such table" in status.error) == ("error", True)


class BadOpen(celeriac.Spider):
    def open(self):
        yield celeriac.Request("/relative")  # open


class BadClose(celeriac.Spider):
    def close(self, reason):
        raise KeyError("close")  # close


class BadStore(celeriac.Spider):
    def store(self, items):
        raise KeyError("store")  # store


@pytest.mark.parametrize(
    ("spider", "hook", "reason"),
    [(BadOpen, "open", "error"), (BadStore, "store", "error"), (BadClose, "close", "finished")],
)
def test_a_mistake_outside_any_page_shows_in_the_status(crew, site, spider, hook, reason):
    status = crew.crawl(site({"/": html("Home")}).url, spider=spider).wait(PATIENCE)
    assert status.reason == reason
    assert line_of(hook) in status.error


async def coroutine(self, *args):
    pass


def generator(self, *args):
    yield


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ({"store": coroutine}, "Wrong.store cannot be async"),
        ({"close": generator}, "Wrong.close cannot yield"),
        ({"pipelines": {"shop.Pipeline": 300}}, r"plain functions that take \(item, spider\)"),
        ({"middlewares": raises}, r"plain functions that take \(request, send, spider\)"),
        ({"middlewares": [coroutine]}, "plain functions"),
        ({"options": ["delay"]}, "options is a dict"),
    ],
)
def test_a_class_that_could_never_work_is_refused_where_it_is_defined(body, said):
    with pytest.raises(celeriac.BadInput, match=said):
        type("Wrong", (celeriac.Spider,), body)
