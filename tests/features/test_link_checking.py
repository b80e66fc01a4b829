"""`--check-links`."""

import csv

from tests.command.support import LOOPBACK
from tests.support.fleets import until
from tests.support.sites import Answer, html, moved, plain


def test_broken_links_and_assets_are_reported_with_every_page_that_has_them(command, site, name):
    far = site({"/ok": html("Far", "/further"), "/moved": moved("/lost"), "/robots.txt": Answer(status=404)})
    links = ("/dead", f"{far.origin}/ok", f"{far.origin}/moved")
    home = html("Home", "/a", *links, extra='<img src="/logo.png"><script src="/lost.js"></script>')
    web = site({"/": home, "/a": html("A", "/dead#part"), "/logo.png": plain("png")})
    ran = command.crawl(web.url, *LOOPBACK, "--check-links", "--fail-on", "any", "--name", name, status=3)
    assert (ran.titles, sorted(far.paths)) == (["A", "Home"], ["/lost", "/moved", "/ok"])
    assert f"linked from {web.origin}/a" in ran.err
    expected = {
        f"{web.origin}/dead": [web.url, f"{web.origin}/a"],
        f"{web.origin}/lost.js": [web.url],
        f"{far.origin}/lost": [web.url],
    }
    assert {each["url"]: each["referrers"] for each in command.ask("failures", name)} == expected
    rows = csv.DictReader(command("failures", name, "--csv").out.lstrip("\ufeff").splitlines())
    assert {row["url"]: row["referrers"].split() for row in rows} == expected


def test_links_that_a_budget_left_unchecked_are_warned_of(command, site):
    web = site({"/": html("Home", extra="<img src=/a.png><img src=/b.png>")})
    assert "warning: 2 links not checked" in command.crawl(web.url, "--check-links", "--max-pages", 1).err


def test_a_link_that_redirects_out_of_the_scope_is_checked_there_unless_it_is_excluded(command, site, name):
    far = site()
    web = site({"/": html("Home", "/out", "/ads"), "/out": moved(far.url + "lost"), "/ads": moved(far.url + "ad")})
    command.crawl(web.url, *LOOPBACK, "--check-links", "--exclude", "/ad$", "--name", name)
    assert command.reasons(name) == {"/lost": "http-status", "/ads": "scope"}
    assert far.paths == ["/lost"]


def test_anchors_are_checked_behind_redirects_and_on_other_sites(command, site, name):
    far = site({"/": html("Far", "#broken-but-not-ours", extra="<p id=there>")})
    good = "#own", "#", "/old#there", "/section#any", "/a.txt#line=2", "/dead#x", f"{far.url}#there"
    bad = "#own2", "/a#lost", "/old#gone", f"{far.url}#lost"
    routes = {"/old": moved("/a"), "/section": moved("/a#there"), "/a.txt": plain("text")}
    home = html("Home", *good, *bad, extra="<p id=own>")
    web = site(routes | {"/": home, "/a": html("A", "#lost", extra="<p id=there>")})
    options = "--check-links", "--check-anchors", "--fail-on", "missing-anchor", "--name", name
    assert "4 missing-anchor" in command.crawl(web.url, *LOOPBACK, *options, status=3).err
    expected = {
        f"{web.url}#own2": [web.url],
        f"{web.url}a#lost": [web.url, f"{web.url}a"],
        f"{web.url}old#gone": [web.url],
        f"{far.url}#lost": [web.url],
        f"{web.url}dead": [web.url],
    }
    assert {each["url"]: each["referrers"] for each in command.ask("failures", name)} == expected


def test_a_page_that_is_retried_has_its_anchors_checked_and_none_counts_twice(command, site, name):
    web = site({"/": html("Home", "#lost", "/a#there", "/a#lost")})
    command.crawl(web.url, "--check-links", "--check-anchors", "--name", name)
    web.routes["/a"] = html("A", extra="<p id=there>")
    command("retry", name)
    until(lambda: command.status(name)["state"] == "stopped")
    assert command.reasons(name) == {"/#lost": "missing-anchor", "/a#lost": "missing-anchor"}
    assert command.status(name)["failed"] == {"missing-anchor": 2}


def test_statuses_are_accepted_only_outside_and_styles_are_checked(command, site, name):
    wall, shut = site({"/403": Answer(status=403), "/429": Answer(status=429), "/999": Answer(status=999)}), site()
    shut.routes["/robots.txt"] = Answer(status=429)
    styles = '<link rel=stylesheet href="/s.css"><style>p { background: url(a.png) }</style><p style="x: url(b.png)">'
    links = "/staff", shut.url, *(wall.url + path for path in ("403", "429", "999", "404"))
    sheet = Answer('@import "t.css";', kind="text/css")
    web = site({"/": html("Home", *links, extra=styles), "/staff": Answer(status=403), "/s.css": sheet})
    options = "--check-links", "--accept-status", "403,429,999", "--retries", 0, "--name", name
    assert "warning" not in command.crawl(web.url, *LOOPBACK, *options).err
    failed = sorted(each["url"].rpartition("/")[2] for each in command.ask("failures", name))
    assert (failed, len(wall.paths)) == (["404", "a.png", "b.png", "staff", "t.css"], 4)
