"""`--check-links`."""

import csv

from tests.command.support import LOOPBACK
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
