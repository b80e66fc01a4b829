"""An exception is logged with its traceback, and as the fault of whoever raised it."""

import time

import requests

import celeriac
from celeriac.crawler.common.exceptions import TRACEBACKS_OF_A_KIND
from celeriac.crawler.extraction import extractor
from tests.support.fleets import PATIENCE
from tests.support.sites import Answer, html, pages

ENVIRONMENT = {"CELERIAC_SECRET_TOKEN": "hunter2"}


def look_up_price():
    raise KeyError("hunter" + "2 \x1b[2J")


class Deep(celeriac.Spider):
    def extract(self, response):
        yield {"price": look_up_price()}


class WrongSignature(celeriac.Spider):
    def extract(self):
        yield {}


class Sabotaged(celeriac.Spider):
    """It breaks the crawler's own code, in a way that leaves no frame of this file in the traceback."""

    def __init__(self):
        extractor.content_fields = None


class Limited(celeriac.Spider):
    def refuse(request, send, spider):
        raise celeriac.FetchError(spider.args["reason"], "no")

    middlewares = [refuse]


class BadAuth(celeriac.Spider):
    def session(self):
        session = requests.Session()
        session.auth = lambda request: self.args["token"]
        return session


class BadHook(celeriac.Spider):
    def session(self):
        session = requests.Session()
        session.hooks["response"].append(lambda response, **_: response if "?" not in response.url else 1 / 0)
        return session


class SlowToOpen(celeriac.Spider):
    def open(self):
        time.sleep(60)  # where it stood


def test_the_first_few_tracebacks_of_a_kind_are_logged_without_secrets(crew, site):
    assert crew.crawl(site(pages(9)).url, spider=Deep).wait(PATIENCE).failed == {"spider-error": 9}
    log = crew.workers[0].log
    assert log.count('yield {"price": look_up_price()}') == TRACEBACKS_OF_A_KIND
    assert "hunter2" not in log
    assert "\x1b" not in log


def test_a_hook_that_cannot_be_called_is_the_spiders_error(crew, site):
    assert crew.crawl(site({"/": html("Home")}).url, spider=WrongSignature).wait(PATIENCE).failed == {"spider-error": 1}


def test_a_bug_of_ours_is_not_the_spiders(crew, site):
    crawl = crew.crawl(site({"/": Answer("<p>Text")}).url, spider=Sabotaged, extract="text")
    assert crawl.wait(PATIENCE).failed == {"internal-error": 1}
    assert "a bug in celeriac" in crawl.failures()[0].error
    assert "action=internal-error" in crew.workers[0].log


def test_a_sessions_hook_that_raises_is_the_spiders_error_and_not_the_sites(crew, site):
    crawl = crew.crawl(site().url, spider=BadAuth, ignore_robots=True)
    assert crawl.wait(PATIENCE).failed == {"spider-error": 1}
    assert "KeyError: 'token' (test_debugging.py" in crawl.failures()[0].error
    assert 'session.auth = lambda request: self.args["token"]' in crew.workers[0].log


def test_the_query_of_a_login_is_not_logged_with_a_sessions_error(crew, site):
    web = site({"/": html("Home"), "/login": Answer("<form method=get><input type=password name=pw></form>")})
    login = {"url": web.url + "login", "logged_in": "#in", "fields": {"pw": "${TOKEN}x"}}
    assert crew.crawl(web.url, spider=BadHook, login=login).wait(PATIENCE).reason == "error"
    assert f"url={web.url}login error=" in crew.workers[0].log


def test_a_hook_that_hangs_in_open_is_logged_with_where_it_stood(crew, site):
    assert crew.crawl(site().url, spider=SlowToOpen, hook_timeout=0.1).wait(PATIENCE).reason == "error"
    assert "time.sleep(60)  # where it stood" in crew.workers[0].log


def test_a_reason_of_several_words_is_listed_counted_and_retried(crew, site):
    crawl = crew.crawl(site().url, spider=Limited, args={"reason": "over 100% of quota"})
    assert crawl.wait(PATIENCE).failed == {"over 100% of quota": 1}
    assert [failure.reason for failure in crawl.failures()] == ["over 100% of quota"]
    assert crawl.retry("over 100% of quota") == 1
    assert crawl.wait(PATIENCE).failed == {"over 100% of quota": 1}
