"""What a Request puts on the wire: methods, bodies, priorities, cookies and secrets."""

import json
import pickle
import sqlite3
from contextlib import closing

import pytest

import celeriac
from celeriac import Request
from celeriac.settings.secrets import redact
from tests.support.fleets import PATIENCE
from tests.support.sites import Answer, html, moved, pages, plain

WORKERS = 2
SECRET = "hunter2-sesame"
ENVIRONMENT = {"CELERIAC_SECRET_TOKEN": SECRET}


def undecorated(method):
    return lambda self, response: method(self, response)


class Echo(celeriac.Spider):
    def echo(self, response):
        yield {"text": response.text, "meta": response.meta, "first": response.redirected_from}

    renamed = undecorated(echo)

    def leak(self, response):
        raise ValueError(f"refused {SECRET}")


def sent(web):
    return [(visit.method, visit.path, visit.headers["Content-Type"], visit.body) for visit in web.visits]


def test_method_and_body_are_sent_and_count_towards_what_is_seen(crew, site):
    web, form = site({"/": plain("ok")}), "application/x-www-form-urlencoded"
    kinds = [{}, {"data": {"q": ["é", "b"], "none": None}}, {"json": {"a": 1}}, {"json": []}]
    kinds.append({"method": "put", "data": b"\xff"})
    seeds = [Request(web.url, "echo", **kind) for kind in kinds * 2]
    assert len(crew.finish(crew.crawl(seeds, spider=Echo))) == 5
    assert set(sent(web)) == {
        ("GET", "/", None, b""),
        ("POST", "/", form, b"q=%C3%A9&q=b"),
        ("POST", "/", "application/json", b'{"a":1}'),
        ("POST", "/", "application/json", b"[]"),
        ("PUT", "/", None, b"\xff"),
    }


def test_a_request_that_is_not_unique_is_fetched_each_time(crew, site):
    web = site({"/": plain("ok")})
    items = crew.finish(
        crew.crawl([Request(web.url, "echo", meta={"n": n}, unique=False) for n in range(3)], spider=Echo)
    )
    assert sorted(item["meta"]["n"] for item in items) == [0, 1, 2]


@pytest.mark.parametrize(
    ("method", "status", "then"),
    [
        *(("POST", status, "GET") for status in (301, 302, 303)),
        *(("POST", status, "POST") for status in (307, 308)),
        ("PUT", 302, "PUT"),
        ("PUT", 303, "GET"),
    ],
)
def test_redirects_follow_the_method_rules_and_keep_callback_and_meta(crew, site, method, status, then):
    web = site({"/": moved("/to", status), "/to": plain("there")})
    items = crew.finish(crew.crawl(Request(web.url, "echo", method=method, json=[1], meta={"k": 1}), spider=Echo))
    assert items == [{"text": "there", "meta": {"k": 1}, "first": web.url}]
    assert sent(web)[1] == (then, "/to", *((None, b"") if then == "GET" else ("application/json", b"[1]")))


def test_a_requests_login_does_not_follow_a_redirect_to_another_host(crew, site):
    other = site({"/": plain("there")})
    web = site({"/": moved(other.url)})
    crew.finish(crew.crawl(Request(web.url, "echo", headers={"Authorization": "mine"}), spider=Echo))
    assert [each.visits[0].headers["Authorization"] for each in (web, other)] == ["mine", None]


def test_a_higher_priority_goes_first(crew, site):
    web = site()
    web.otherwise = html("Page")
    seeds = [Request(f"{web.url}{n}", priority=n) for n in (0, 5, -3, 2**31 - 1, 1, -(2**31) + 1)]
    crew.finish(crew.crawl(seeds, domain_concurrency=1))
    assert [int(path[1:]) for path in web.paths] == sorted((seed.priority for seed in seeds), reverse=True)


def test_a_callback_is_known_by_the_name_that_its_class_has_for_it():
    assert Request("http://a.example/", Echo().renamed).callback == "renamed"


def test_all_workers_share_the_crawls_cookies_and_another_crawl_has_none(crew, site):
    web = site(pages(40))
    web.routes["/"].headers["Set-Cookie"] = ["sid=1", "elsewhere=1; Path=/other"]
    crew.finish(crew.crawl(web.url))
    assert [visit.headers["Cookie"] for visit in web.visits] == [None] + ["sid=1"] * 39
    crew.finish(crew.crawl(web.url + "n/1", max_depth=0))
    assert web.visits[-1].headers["Cookie"] is None


def test_named_jars_keep_logins_apart_through_redirects_and_links(crew, site):
    web = site({"/login": lambda visit: moved(f"/{visit.body.decode()}", 303, {"Set-Cookie": visit.body.decode()})})
    web.otherwise = lambda visit: html("Page", *([] if "more" in visit.path else [visit.path + "/more"]))
    crew.finish(crew.crawl([Request(web.url + "login", data={"user": name}, jar=name) for name in "ab"]))
    assert {visit.path: visit.headers["Cookie"] for visit in web.visits} == {
        "/login": None,
        **{f"/user={name}{more}": f"user={name}" for name in "ab" for more in ("", "/more")},
    }


def test_a_secret_reaches_the_site_and_neither_redis_nor_the_log(crew, site):
    web = site({"/": html("Home", "/bad"), "/bad": Answer(status=404), "/leak": plain("")})
    seeds = [web.url, Request(web.url + "leak", "leak")]
    crawl = crew.crawl(seeds, spider=Echo, header={"Authorization": "Bearer ${TOKEN}"})
    crew.finish(crawl)
    assert {visit.headers["Authorization"] for visit in web.visits} == {f"Bearer {SECRET}"}
    assert "refused ***" in crawl.failures()[1].error
    crew.redis.client.config_set("rdbcompression", "no")
    crew.redis.client.save()
    everything = (crew.redis.folder / "dump.rdb").read_bytes()
    assert b"${TOKEN}" in everything
    assert SECRET.encode() not in everything
    assert all(SECRET not in worker.log for worker in crew.workers)


def test_a_requests_own_header_is_not_filled_since_a_page_may_have_written_it(crew, site):
    web = site({"/": html("Home")})
    crew.finish(crew.crawl(Request(web.url, headers={"X-Csrf": "${TOKEN}"})))
    assert web.visits[0].headers["X-Csrf"] == "${TOKEN}"


def test_a_missing_secret_stops_the_crawl_before_any_request(crew, site):
    web = site()
    status = crew.crawl(web.url, header="X-Key: ${ABSENT}").wait(PATIENCE)
    assert (status.reason, web.everything) == ("error", [])
    assert "set CELERIAC_SECRET_ABSENT" in status.error


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("redis://:a/b@c@host:1/0", "redis://:***@host:1/0"),
        ("postgresql://me:123@db/x?sslpassword=y&z", "postgresql://me:***@db/x?sslpassword=***&z"),
        ("http://site.example:8080/@name", "http://site.example:8080/@name"),
        ("key and key-of-keys", "*** and ***"),
    ],
)
def test_redaction(monkeypatch, text, shown):
    monkeypatch.setenv("CELERIAC_SECRET_SHORT", "key")
    monkeypatch.setenv("CELERIAC_SECRET_LONG", "key-of-keys")
    assert redact(text) == shown


@pytest.mark.parametrize(
    ("keywords", "said"),
    [
        ({"url": None}, "URL is a string"),
        ({"priority": 2**31}, "whole number"),
        ({"method": "GET /"}, "no HTTP method"),
        ({"headers": {"X-Page": 2}}, "'X-Page': it must be a string"),
        ({"headers": {"X-A": "b\r\nX-C: d"}}, "no line break"),
        ({"headers": {"X A": "b"}}, "no header name"),
        ({"data": "a", "json": "b"}, "not both"),
        ({"data": 5}, "data is a mapping"),
        ({"json": object()}, "json cannot be written"),
        ({"meta": {"page": object()}}, "meta cannot be written"),
        ({"jar": 1}, "are strings"),
    ],
)
def test_a_wrong_request_is_refused_where_it_is_made(keywords, said):
    with pytest.raises(celeriac.BadInput, match=said):
        Request(**{"url": "http://a.example/", **keywords})


def test_errors_survive_pickling_as_a_tasks_result_must():
    retry, limited = pickle.loads(pickle.dumps([celeriac.Retry(after=3), celeriac.RateLimited("a.example", 2)]))
    assert (retry.after, limited.key, limited.retry_after) == (3, "a.example", 2)


def test_json_in_another_charset_is_read():
    body = json.dumps(["é"], ensure_ascii=False).encode("latin-1")
    headers = {"Content-Type": "application/json; charset=iso-8859-1"}
    assert celeriac.testing.response("http://a.example/", body, headers=headers).json() == ["é"]


class Searches(celeriac.Spider):
    def parse(self, response):
        yield {"text": "home"}
        for word in "abc":
            yield response.follow("/search", self.found, data={"q": word}, jar=word)

    def found(self, response):
        yield {"text": response.text}


def test_each_form_gets_its_own_answer_and_row_from_the_page_that_it_redirects_to(crew, site, tmp_path):
    routes = {
        "/": lambda visit: plain(visit.headers["Cookie"]) if visit.headers["Cookie"] else html("Home"),
        "/search": lambda visit: moved("/hop", 303, {"Set-Cookie": visit.body.decode()}),
        "/hop": moved("/"),
    }
    web = site(routes)
    for _ in range(2):
        items = crew.finish(crew.crawl(web.url, spider=Searches, output=f"sqlite:///{tmp_path}/items.db"))
        with closing(sqlite3.connect(tmp_path / "items.db")) as database:
            rows = [text for (text,) in database.execute("select text from items")]
        assert sorted(rows) == sorted(item["text"] for item in items) == ["home", "q=a", "q=b", "q=c"]


def test_forms_that_lead_to_one_page_fail_are_retried_and_are_remembered_apart(crew, site):
    web = site({"/": html("Home"), "/search": lambda visit: moved("/results", 303), "/results": Answer(status=403)})
    options = {"spider": Searches, "name": "forms", "changed_only": True}
    crawl = crew.crawl(web.url, **options)
    assert crawl.wait(PATIENCE).failed == {"http-status": 3}
    web.routes["/results"] = plain("found")
    assert crawl.retry() == 3
    assert [item["text"] for item in crew.finish(crawl)] == ["home", "found", "found", "found"]
    assert crew.finish(crew.crawl(web.url, **options)) == []
    assert web.paths.count("/results") == 9


class Consents(celeriac.Spider):
    def parse(self, response):
        yield response.follow(self.args["action"], data={"token": response.text})


@pytest.mark.parametrize(("action", "reason", "count"), [("/consent", "finished", 1), ("/", "max-pages", 3)])
def test_a_form_comes_back_to_parse_only_if_it_was_sent_to_its_own_page(crew, site, action, reason, count):
    def answer(visit):
        return moved("/") if visit.method == "POST" else html(f"Token {len(web.visits)}")

    web = site({"/": answer, "/consent": answer})
    status = crew.crawl(web.url, spider=Consents, args={"action": action}, max_pages=3).wait(PATIENCE)
    assert (status.reason, status.pages) == (reason, count)
