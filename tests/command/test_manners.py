"""Redirects, robots.txt, the guard and retries, as a whole crawl applies them."""

import itertools

import pytest

from tests.command.support import LOOPBACK
from tests.support.ports import free_port
from tests.support.sites import Answer, html, in_turn, moved, plain

FETCHERS = ["http", "impersonate"]


def test_each_kind_of_redirect_ends_with_one_outcome(command, site, name):
    far = site({"/": html("Far")})
    redirects = {
        "/hop": moved("/hop2", 301),
        "/self": moved("/self"),
        "/ping": moved("/pong"),
        "/away": moved(far.url),
        "/nowhere": Answer(status=302),
        "/mail": moved("mailto:a@b.c"),
        "/home": moved("/"),
        "/to-shut": moved("/shut"),
        "/endless": moved("/endless?1"),
    }
    web = site({"/": html("Home", *redirects), "/robots.txt": plain("User-agent: *\nDisallow: /shut"), **redirects})
    web.routes |= {"/hop2": moved("end", 308), "/end": html("End"), "/pong": moved("/ping")}
    web.otherwise = lambda visit: moved(f"{visit.path}1")
    records = command.crawl(web.url, *LOOPBACK, "--name", name).records
    assert {r["title"]: r["redirected_from"] for r in records} == {"Home": None, "End": f"{web.origin}/hop"}
    reasons = command.reasons(name)
    assert [reasons.pop(path) for path in ("/ping", "/pong") if path in reasons] == ["redirect-loop"]
    assert reasons == {
        "/self": "redirect-loop",
        "/away": "scope",
        "/nowhere": "bad-response",
        "/mail": "bad-response",
        "/shut": "robots",
        "/endless?" + "1" * 20: "redirect-loop",
    }
    assert web.paths.count("/") == 1
    assert "/shut" not in web.paths
    assert not far.everything


def test_a_redirect_to_itself_that_sets_a_cookie_is_followed(command, site):
    web = site(
        {"/": lambda visit: html("In") if visit.headers["Cookie"] else moved("/", headers={"Set-Cookie": "a=1"})}
    )
    assert command.crawl(web.url).titles == ["In"]


def test_a_seeds_redirect_widens_the_scope_but_takes_no_header_or_login_along(command, site):
    new = site({"/": html("New", "/a"), "/a": html("A")})
    old = site({"/": moved(new.url)})
    seed = old.url.replace("//", "//me:secret@")
    ran = command.crawl(seed, "--header", "X-Key: 1", *LOOPBACK)
    assert ran.titles == ["A", "New"]
    assert "secret" not in ran.out + ran.err
    assert [(v.headers["X-Key"], v.headers["Authorization"]) for v in old.visits] == [("1", "Basic bWU6c2VjcmV0")]
    assert {(v.headers["X-Key"], v.headers["Authorization"]) for v in new.everything} == {(None, None)}


@pytest.mark.parametrize("fetcher", FETCHERS)
def test_robots_txt_is_read_once_and_obeyed(command, site, fetcher):
    rules = "User-agent: *\nDisallow: /\n\nUser-agent: celeriac\nDisallow: /shut\nAllow: /shut/ajar\n"
    web = site({"/robots.txt": moved("/rules"), "/rules": plain(rules), "/": html("Home", "/shut", "/shut/ajar")})
    web.otherwise = html("Other")
    assert command.crawl(web.url, "--fetcher", fetcher).titles == ["Home", "Other"]
    assert [visit.path for visit in web.everything] == ["/robots.txt", "/rules", "/", "/shut/ajar"]


def test_ignore_robots_also_ignores_nofollow(command, site):
    web = site({"/robots.txt": plain("User-agent: *\nDisallow: /shut"), "/": html("Home", "/shut", "/meta", "/header")})
    web.routes["/meta"] = html("Meta", "/a", extra='<meta name="robots" content="noindex, nofollow">')
    web.routes["/header"] = Answer(html("Header", "/b").body, headers={"X-Robots-Tag": "nofollow"})
    web.otherwise = lambda visit: html(visit.path)
    assert command.crawl(web.url).titles == ["Header", "Home", "Meta"]
    assert command.crawl(web.url, "--ignore-robots").titles == ["/a", "/b", "/shut", "Header", "Home", "Meta"]


def test_a_robots_txt_that_cannot_be_read_allows_nothing(command, site, name):
    web = site({"/robots.txt": Answer(status=503), "/": html("Home")})
    ran = command.crawl(web.url, "--retries", 0, "--name", name, status=1)
    assert ran.err.endswith("error: no page could be fetched\n")
    assert command.reasons(name) == {"/": "robots-unreachable"}
    assert not web.visits


def test_crawl_delay_raises_the_delay(command, site):
    web = site({"/robots.txt": plain("User-agent: *\nCrawl-delay: 0.5"), "/": html("Home", "/a", "/b", "/c")})
    command.crawl(web.url)
    # From the request for robots.txt, whose answer came before any page was leased: a late server cannot shorten this.
    assert web.visits[3].at - web.everything[0].at >= 3 * 0.5


@pytest.mark.parametrize("fetcher", FETCHERS)
def test_the_guard_opens_only_the_origin_that_was_typed(command, site, name, fetcher):
    web, far = site(), site({"/": html("Far")})
    near = site({"/near": html("Near")}, host=web.host)
    web.routes = {"/": html("Home", f"{near.origin}/near", "/away"), "/away": moved(far.url)}
    options = (web.url, "--scope", "any", "--fetcher", fetcher, "--name", name)
    assert command.crawl(*options).titles == ["Home"]
    assert command.reasons(name) == {"/near": "private-address", "/": "private-address"}
    assert not near.everything + far.everything
    assert command.crawl(*options, "--allow-network", f"{far.host}/32").titles == ["Far", "Home"]


def test_only_passing_errors_are_retried(command, site, name):
    web = site({"/": html("Home", "/flaky", "/busy", "/broken", "/missing"), "/broken": Answer(status=500)})
    web.routes["/flaky"] = in_turn(Answer(status=503), html("Flaky"))
    web.routes["/busy"] = in_turn(Answer(status=429, headers={"Retry-After": 1}), html("Busy"))
    assert command.crawl(web.url, "--retries", 1, "--name", name).titles == ["Busy", "Flaky", "Home"]
    assert [(f["status"], f["attempts"]) for f in command.ask("failures", name)] == [(500, 2), (404, 1)]
    first, second = (visit.at for visit in web.visits if visit.path == "/busy")
    assert second - first >= 1
    stats = command.status(name)["stats"]
    assert (stats["requests_sent"], stats["responses_ok"], stats["responses_error"]) == (8, 3, 5)


@pytest.mark.parametrize("fetcher", FETCHERS)
def test_a_response_past_a_limit_fails_alone(command, site, name, fetcher):
    routes = {
        "/endless": lambda visit: Answer(itertools.repeat(b"x" * 4096)),
        "/picture": Answer(b"x" * 100_000, kind="image/png"),
        "/untyped": Answer(b"\0\1", kind=None),
    }
    web = site({"/": html("Home", *routes), **routes})
    assert command.crawl(web.url, "--max-bytes", "50k", "--fetcher", fetcher, "--name", name).titles == ["Home"]
    assert command.reasons(name) == {"/endless": "too-large", "/picture": "content-type", "/untyped": "content-type"}


def test_a_server_that_is_silent_or_absent_fails_with_its_reason(command, site, name):
    web = site({"/silent": html("Late", after=30)})
    absent = f"http://127.0.0.1:{free_port()}/absent"
    options = ("--retries", 0, "--ignore-robots", "--name", name)
    command.crawl(f"{web.origin}/silent", "--timeout", 1, *options, status=1)
    assert command.reasons(name) == {"/silent": "timeout"}
    command.crawl(absent, *options, status=1)
    assert command.reasons(name) == {"/absent": "connection"}


def test_a_browser_draws_pages_within_robots_and_the_guard(command, site):
    stranger = site()
    script = f"""<body><script>
        const asked = ["/data", "/shut/data", "{stranger.url}"].map(url => fetch(url).then(r => r.text(), () => "no"));
        Promise.all(asked).then(answers => document.title = answers.join(" "));
        for (const href of ["/a", "/shut"]) document.body.append(Object.assign(document.createElement("a"), {{href}}));
        </script>"""
    web = site({"/robots.txt": plain("User-agent: *\nDisallow: /shut"), "/": html("Blank", extra=script)})
    web.routes |= {"/a": html("A"), "/data": plain("yes"), "/shut/data": plain("yes")}
    assert command.crawl(web.url, "--fetcher", "browser", "--timeout", 80).titles == ["A", "yes no no"]
    assert sorted(web.paths) == ["/", "/a", "/data"]
    assert not stranger.everything
