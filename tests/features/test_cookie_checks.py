"""Pages that send a visitor without a cookie to one fixed URL."""

import pytest

from tests.support.sites import Answer, html, moved

COOKIE = {"Set-Cookie": "ok=1"}
PATHS = [f"/{n}" for n in range(8)]
CHECKS = {
    "it sends everyone home": {"/check": moved("/", headers=COOKIE)},
    "it sends everyone to one of them": {"/check": moved("/0", headers=COOKIE)},
    "it is a page": {"/check": Answer("<title>/check</title>", headers=COOKIE)},
    "it takes two hops": {"/check": moved("/set"), "/set": moved("/", headers=COOKIE)},
}


@pytest.mark.parametrize("check", CHECKS.values(), ids=CHECKS)
def test_each_page_is_stored_once(command, site, name, check):
    def guarded(path):
        return lambda visit: html(path) if visit.headers["Cookie"] else moved("/check")

    web = site({"/": html("/", *PATHS), **{path: guarded(path) for path in PATHS}, **check})
    titles = command.crawl(web.url, "--name", name).titles
    assert [title for title in titles if title != "/check"] == ["/", *PATHS]
    assert command.reasons(name) == {}
    assert command.ask("explain", name, web.url + "0")[0]["outcome"] == "stored"


def test_a_redirect_that_no_cookie_explains_is_requested_once(command, site):
    web = site({"/": html("Home", "/a", "/b"), "/a": moved("/new"), "/b": moved("/new"), "/new": html("New")})
    assert command.crawl(web.url).titles == ["Home", "New"]
    assert sorted(web.paths) == ["/", "/a", "/b", "/new"]


def test_a_page_that_redirects_with_the_cookie_too_is_asked_twice_at_most(command, site):
    login = Answer("<title>Welcome</title>", headers=COOKIE)
    web = site({"/": html("Home", "/a", "/b"), "/a": moved("/welcome"), "/b": moved("/welcome"), "/welcome": login})
    assert command.crawl(web.url).titles == ["Home", "Welcome"]
    assert max(map(web.paths.count, web.routes)) == 2


@pytest.mark.parametrize(
    "routes",
    [
        {"/a": moved("/a/"), "/a/": Answer("<title>A</title>", headers=COOKIE)},
        {"/a": moved("/check"), "/check": moved("/a/", headers=COOKIE), "/a/": html("A")},
        {
            "/a": moved("/a/"),
            "/a/": lambda visit: html("A") if visit.headers["Cookie"] else moved("/check"),
            "/check": moved("/", headers=COOKIE),
        },
    ],
    ids=["which sets a cookie", "by way of a check", "and on to a check"],
)
def test_a_page_that_redirects_to_its_other_spelling_is_stored_once(command, site, name, routes):
    assert command.crawl(site({"/": html("Home", "/a"), **routes}).url, "--name", name).titles == ["A", "Home"]
    assert command.reasons(name) == {}
