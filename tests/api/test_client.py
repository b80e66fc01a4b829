"""The client and the crawl handle, as an application uses them."""

import datetime
import itertools
import os
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

import celeriac
from tests.support.fleets import PATIENCE, Fleet, Redis, until
from tests.support.sites import Answer, html, moved, pages


class Bulky(celeriac.Spider):
    def extract(self, response):
        yield {"url": response.url, "filler": "x" * 2000}


def urls(items):
    return [item["url"] for item in items]


def test_connect_reads_the_environment(crew, site, monkeypatch):
    monkeypatch.delenv("CELERIAC_REDIS_URL", raising=False)
    with pytest.raises(celeriac.BadInput, match="CELERIAC_REDIS_URL"):
        celeriac.connect()
    monkeypatch.setenv("CELERIAC_REDIS_URL", crew.redis.url)
    crawl = crew.crawl(site(pages(1)).url, name="found")
    with celeriac.connect() as client:
        assert client.get("found").id == client.get(crawl.id).id == client.list()[0].id == crawl.id
        with pytest.raises(celeriac.NotFound, match="did you mean 'found'"):
            client.get("fuond")


@pytest.mark.parametrize("is_listening", [False, True], ids=["refuses", "says nothing"])
def test_a_redis_that_is_down_is_named_without_its_password(is_listening):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if is_listening:
            server.listen()
        place = f"127.0.0.1:{server.getsockname()[1]}"
        with pytest.raises(celeriac.Unavailable, match=rf"^cannot use Redis at redis://:\*\*\*@{place}") as caught:
            celeriac.connect(f"redis://:sesame@{place}/0").crawl("http://a.example/")
    assert "sesame" not in str(caught.value)


@pytest.mark.parametrize(
    ("keywords", "said"),
    [
        ({"seeds": []}, "nothing to crawl"),
        ({"seeds": None}, "a seed is a URL"),
        ({"seeds": b"http://a.example/"}, "a seed is a URL"),
        ({"seeds": "ftp://a.example/"}, "ftp://a.example"),
        ({"seeds": celeriac.Request("http://a.example/", "prase")}, "did you mean 'parse'"),
        ({"max_dept": 1}, "did you mean 'max_depth'"),
        ({"delay": -1}, "^delay: must be greater"),
        ({"args": {"when": object()}}, "when"),
        ({"spider": "shop.py"}, "not a place"),
        ({"output": "items.csv"}, "crawl.export"),
        ({"rules": [{"fields": {"name": "h2::"}}]}, "name"),
        ({"if_exists": "replace"}, "'resume', 'restart' or 'error'"),
        ({"changed_only": True}, "give it a name"),
        ({"changed_only": True, "check_links": True, "name": "both"}, "two crawls"),
        ({"name": " "}, "name is 1 to 200"),
    ],
)
def test_a_wrong_call_is_refused_and_starts_nothing(crew, keywords, said):
    before = len(crew.client.list())
    with pytest.raises(celeriac.BadInput, match=said):
        crew.client.crawl(**{"seeds": "http://127.0.0.1/", **keywords})
    assert len(crew.client.list()) == before


def test_python_trusts_no_seed(crew, site):
    web = site(pages(1))
    crawl = crew.client.crawl(web.url)
    assert crew.finish(crawl) == []
    assert ([each.reason for each in crawl.failures(skipped=True)], web.everything) == (["private-address"], [])


def test_names_and_if_exists(crew, site):
    web = site({"/": html("Home"), "/more": html("More")})
    options = {"name": "kept", "persistent": True, "keep": datetime.timedelta(hours=1)}
    first = crew.crawl(web.url, **options)
    assert crew.crawl(web.url + "more", **options).id == first.id
    with pytest.raises(celeriac.BadInput, match="unfinished"):
        crew.crawl(web.url, if_exists="error", **options)
    with first.items() as items:
        assert sorted(urls(itertools.islice(items, 2))) == [web.url, web.url + "more"]
    with pytest.raises(celeriac.Timeout):
        first.wait(timeout=0.05)
    second = crew.crawl(web.url, name="kept", if_exists="restart")
    assert (first.wait(PATIENCE).reason, second.wait(PATIENCE).reason) == ("requested", "finished")
    assert crew.crawl(web.url).id != crew.crawl(web.url).id


def test_one_client_serves_threads_and_forks(crew, site):
    web = site(pages(1))
    with ThreadPoolExecutor(6) as pool:
        crawls = list(pool.map(lambda _: crew.crawl(web.url), range(6)))
    if not (child := os.fork()):
        try:
            crew.crawl(web.url, name="forked")
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    assert [urls(crew.finish(crawl)) for crawl in (*crawls, crew.client.get("forked"))] == [[web.url]] * 7


def test_each_subscriber_gets_every_item_and_a_cursor_goes_on(crew, site):
    web = site(pages(30))
    crawl = crew.crawl(web.url)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(urls, [crawl.items(), crawl.items()])
    assert first == second
    assert sorted(first) == sorted(web.origin + path for path in web.routes)
    for count in (0, 1, 7, 29, 30):
        with crawl.items() as items:
            assert (urls(itertools.islice(items, count)), items.cursor) == (first[:count], count)
        assert urls(crawl.items(after=items.cursor)) == first[count:]
        assert list(items) == []


def test_without_follow_items_end_where_the_log_does(crew, site):
    web = site({"/": html("Home"), "/added": html("Added")})
    crawl = crew.crawl(web.url, persistent=True)
    until(lambda: crawl.status().state == "idle")
    assert urls(crawl.items(follow=False)) == [web.url]
    crawl.add(celeriac.Request(web.url + "added"))
    assert next(crawl.items(after=1))["title"] == "Added"
    crawl.stop()


def test_a_reader_that_has_not_begun_holds_the_crawl_back_and_misses_nothing(crew, site):
    web, is_open = site(pages(20, width=1)), threading.Event()
    web.routes["/robots.txt"] = lambda visit: is_open.wait(PATIENCE) and Answer(status=404)
    crawl = crew.crawl(web.url, spider=Bulky, log_budget=5000)
    slow, fast = crawl.items(), crawl.items()
    is_open.set()
    with ThreadPoolExecutor(1) as pool:
        quick = pool.submit(urls, fast)
        until(lambda: crawl.status().waiting_on == "log-full" and fast.cursor == crawl.status().stats.items_scraped)
        assert len(web.visits) < 20
        assert urls(slow) == quick.result() == [web.origin + path for path in pages(20)]
    with pytest.raises(celeriac.Trimmed, match="log_budget"):
        crawl.items()


def test_a_reader_goes_on_after_an_outage_instead_of_ending_early(shell, site):
    web = site({"/": html("Home"), "/later": html("Later")})
    with Redis(appendonly="yes") as server:
        worker = (fleet := Fleet(shell, server)).worker()
        crawl = fleet.crawl(web.url, persistent=True)
        items = crawl.items()
        assert next(items)["title"] == "Home"
        server.stop()
        for _ in range(2):
            with pytest.raises(celeriac.Unavailable):
                next(items)
        server.start()
        until(lambda: not server.client.info("persistence")["loading"])
        crawl.add(web.url + "later")
        assert (next(items)["title"], items.cursor) == ("Later", 2)
        items.close()
        worker.kill()


def test_telemetry_ends_with_the_stopped_crawl(crew, site):
    crawl = crew.crawl(site(pages(3)).url, persistent=True)
    statuses = crawl.telemetry()
    assert next(status for status in statuses if status.state == "idle").stats.items_scraped == 3
    crawl.stop()
    assert list(statuses)[-1] == crawl.wait(PATIENCE)


def limited(limiter):
    session = requests.Session()
    session.trust_env = False
    session.mount("http://", celeriac.LimitedAdapter(limiter))
    return session


def test_of_many_threads_the_fleets_limiter_lets_one_through(crew, site):
    web, limiter = site(pages(1)), crew.client.limiter(delay=3600)

    def attempt(_):
        try:
            return limited(limiter).get(web.url).status_code
        except celeriac.RateLimited as refusal:
            return refusal.key, 0 < refusal.retry_after <= 3601

    with ThreadPoolExecutor(16) as pool:
        assert sorted(pool.map(attempt, range(16)), key=str) == [(web.host, True)] * 15 + [200]
    assert len(web.visits) == 1
    assert limited(limiter).get(site(pages(1)).url).ok


def test_waiting_threads_and_a_crawl_share_one_budget(crew, site):
    web, limiter, started = site(pages(4)), crew.client.limiter(delay=0.1, wait=True), time.monotonic()
    crawl = crew.crawl(web.url, delay=0.1)
    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(lambda _: limited(limiter).get(web.url).ok, range(6)))
    crawl.wait(PATIENCE)
    assert len(web.visits) == 10
    # A request may be slow to arrive, but the n-th cannot arrive before n delays have passed.
    assert all(at - started >= n * 0.098 for n, at in enumerate(sorted(visit.at for visit in web.visits)))


def test_a_redirect_loop_is_listed_again_after_a_retry(crew, site):
    crawl = crew.crawl(site({"/": moved("/b"), "/b": moved("/")}).url)
    assert crawl.wait(PATIENCE).failed == {"redirect-loop": 1}
    assert crawl.retry() == 1
    assert crawl.wait(PATIENCE).failed == {"redirect-loop": 1}
