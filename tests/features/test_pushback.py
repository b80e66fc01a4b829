"""Sites that refuse, block or are out of reach, crawled by two real workers."""

import itertools
import socket

import pytest

import celeriac
from celeriac.crawler.features.blocks.challenges import is_challenge
from celeriac.crawler.reports.verdict import exit_status
from tests.support.fleets import new_fleet, until
from tests.support.sites import Answer, html, in_turn, pages

CHALLENGE = "<title>Just a moment...</title><p>Checking your browser before you go on.</p>"


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with new_fleet(tmp_path_factory.mktemp("fleet")) as made:
        made.worker()
        made.worker()
        yield made


def kinds(crawl):
    return {warning.kind for warning in crawl.status().warnings}


def failing(site, routes, answer, after, count):
    """A site that answers `after` requests, gives `answer` to the next `count`, and then works again."""
    web, numbers = site(), itertools.count()
    web.otherwise = lambda visit: answer if after <= next(numbers) < after + count else routes[visit.path]
    return web


@pytest.mark.parametrize("status", [429, 503])
def test_refusals_that_are_about_the_pace_cost_no_page_and_open_no_circuit(fleet, site, status):
    web = failing(site, pages(8), Answer(status=status), after=4, count=2)
    crawl = fleet.crawl(web.url, breaker_threshold=1, domain_concurrency=1, retries=1, breaker_cooldown=600)
    assert (len(fleet.finish(crawl)), kinds(crawl)) == (8, {"slowed"})


@pytest.mark.parametrize("answer", [Answer(status=429, headers={"Retry-After": 0.1}), Answer(status=503)], ids="ab")
def test_a_site_that_refuses_for_ever_is_given_up(fleet, site, answer):
    web = failing(site, pages(60, width=60), answer, after=1, count=1000)
    crawl = fleet.crawl(web.url, breaker_cooldown=0.1)
    fleet.finish(crawl)
    assert sum(crawl.status().failed.values()) == 59
    assert len(web.visits) < 59  # some URLs were failed unasked


@pytest.mark.parametrize("answer", [Answer(status=403), Answer(CHALLENGE), Answer(CHALLENGE, 503)], ids=str)
def test_a_block_is_waited_out_even_with_one_url_left(fleet, site, answer):
    crawl = fleet.crawl(failing(site, pages(5, width=1), answer, after=3, count=4).url, breaker_cooldown=0.1)
    assert sorted(item["title"] for item in fleet.finish(crawl)) == [f"N{n}" for n in range(5)]
    assert (crawl.status().failed, kinds(crawl)) == ({}, {"blocked"})


def test_what_was_given_up_behind_a_block_can_be_retried(fleet, site):
    web = failing(site, routes := pages(60, width=60), Answer(status=401), after=10, count=1000)
    crawl = fleet.crawl(web.url, breaker_cooldown=0.1)
    assert (len(fleet.finish(crawl)), crawl.status().failed) == (10, {"blocked": 50})
    assert len(web.visits) < 30
    assert exit_status(crawl.status(), None, ["http-status"]) == 3
    web.routes = routes
    crawl.retry()
    assert len(fleet.finish(crawl)) == 60


def test_closed_pages_are_asked_for_once_and_draw_no_warning(fleet, site):
    closed = {f"/staff/{n}": Answer(status=403) for n in range(12)}
    closed["/gate"] = Answer(CHALLENGE, 403, {"cf-mitigated": "challenge"})
    web = site(closed | {"/": html("Home", "/a", *closed), "/a": html("A")})
    crawl = fleet.crawl(web.url)
    assert (len(fleet.finish(crawl)), kinds(crawl)) == (2, set())
    assert crawl.status().failed == {"http-status": 12, "blocked": 1}
    assert sorted(path for path in web.paths if path in closed) == sorted(closed)


@pytest.mark.parametrize("status", [200, 503])
def test_a_challenge_now_and_then_costs_no_page(fleet, site, status):
    crawl = fleet.crawl(failing(site, pages(8), Answer(CHALLENGE, status), after=3, count=1).url)
    assert sorted(item["title"] for item in fleet.finish(crawl)) == [f"N{n}" for n in range(8)]
    assert kinds(crawl) == set()


def test_one_page_that_always_looks_like_a_challenge_is_stored_and_named(fleet, site):
    web = site({"/": html("Home", "/odd"), "/odd": Answer(CHALLENGE)})
    crawl = fleet.crawl(web.url, retries=1)
    assert (len(fleet.finish(crawl)), web.paths.count("/odd")) == (2, 2)
    [warning] = crawl.status().warnings
    assert (warning.kind, web.url + "odd" in warning.detail) == ("blocked", True)


@pytest.mark.parametrize(
    ("body", "is_one"),
    [
        (CHALLENGE, True),
        ("<title>shop.example</title><script>window._cf_chl_opt = {}</script>", True),
        ("<h1>Please verify that you are a human</h1>", True),
        ("<title>Just a moment of calm</title><p>A poem.</p>", False),
        ("<form><input type=email><label>Are you a robot?</label></form>", False),
        ("<title>Contact</title><form><div class=g-recaptcha></div></form>", False),
        (f"<title>On walls</title><p>They say: checking your browser. {'And so on. ' * 100}</p>", False),
        (CHALLENGE + "<a href=/>Home</a>" * 4, False),
    ],
)
def test_a_challenge_is_told_from_a_page_that_speaks_of_one(body, is_one):
    assert is_challenge(celeriac.testing.response("https://shop.example/", body)) == is_one


@pytest.fixture
def dead_proxy():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unheard.getsockname()[1]}"


def proxy_of(site, routes):
    """Returns a site that has nothing, and a proxy that answers for it."""
    web = site()
    return web, site({web.origin + path: answer for path, answer in routes.items()})


def test_the_other_proxies_stand_in_for_a_dead_one(fleet, site, dead_proxy):
    web, proxy = proxy_of(site, pages(30))
    assert len(fleet.finish(fleet.crawl(web.url, proxy=[dead_proxy, proxy.origin], retries=0))) == 30


@pytest.mark.parametrize("answer", [Answer(status=502), Answer(iter([]), headers={"Content-Length": 9})], ids="ab")
def test_the_other_proxies_stand_in_for_one_that_fails_as_a_site_might(fleet, site, answer):
    (web, proxy), broken = proxy_of(site, pages(30)), site()
    broken.otherwise = answer
    assert len(fleet.finish(fleet.crawl(web.url, proxy=[broken.origin, proxy.origin], ignore_robots=True))) == 30
    assert len(broken.visits) <= 8  # what the two workers may have in flight


@pytest.mark.parametrize("status", [403, 405, 451])
def test_a_site_that_the_proxy_forbids_does_not_stop_the_crawl(fleet, site, status):
    web, proxy = proxy_of(site, pages(3))
    proxy.otherwise = Answer(status=status)
    seeds = [web.url, site().url.replace("http:", "https:")]
    crawl = fleet.crawl(seeds, proxy=proxy.origin, retries=0, breaker_cooldown=0.1)
    assert (len(fleet.finish(crawl)), crawl.status().failed) == (3, {"proxy": 1})


def test_a_proxy_that_stays_dead_stops_the_crawl_and_one_that_comes_back_costs_nothing(fleet, site):
    web, proxy = proxy_of(site, pages(10))
    routes, proxy.routes, proxy.otherwise = proxy.routes, {}, Answer(status=407)
    crawl = fleet.crawl(web.url, proxy=proxy.origin, retries=0, breaker_cooldown=0.1)
    until(lambda: crawl.status().state == "stopped")
    assert (crawl.status().reason, crawl.status().queued, crawl.status().failed) == ("error", 1, {})
    routes[web.url] = in_turn(*[Answer(status=407)] * 3, routes[web.url])
    proxy.routes, proxy.otherwise = routes, Answer(status=404)
    crawl.resume()
    assert len(fleet.finish(crawl)) == 10


def test_each_domain_gets_exactly_its_budget(fleet, site):
    webs = [site(pages(size, width=400)) for size in (400, 400, 3)]
    crawl = fleet.crawl([web.url for web in webs], max_pages_per_domain=250)
    assert (len(fleet.finish(crawl)), [len(web.visits) for web in webs]) == (503, [250, 250, 3])
    assert [failure.reason for failure in crawl.failures(skipped=True)] == ["domain-budget"] * 300
