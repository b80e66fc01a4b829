"""A sitemap that robots.txt names is the site's own, on whatever host."""

from tests.command.support import LOOPBACK
from tests.support.sites import Answer, html, moved, plain


def test_an_index_on_another_host_is_read_but_widens_no_scope(command, site, name):
    web, cdn, stranger = site({"/": html("Home"), "/a": html("A"), "/b": html("B")}), site(), site()
    maps = "".join(f"<sitemap><loc>{url}</loc></sitemap>" for url in (cdn.url + "one", stranger.url + "map"))
    cdn.routes = {
        "/index": Answer(f"<sitemapindex>{maps}</sitemapindex>"),
        "/one": plain(f"{web.url}a\n{cdn.url}page\n"),
        "/two": plain(f"{web.url}b\n"),
    }
    web.routes |= {"/robots.txt": plain(f"Sitemap: {cdn.url}index\nSitemap: /two"), "/two": moved(cdn.url + "two")}
    ran = command.crawl(web.url, "--sitemaps", "--header", "X-Key: k", *LOOPBACK, "--name", name)
    assert ran.titles == ["A", "B", "Home"]
    assert command.reasons(name) == {"/map": "scope"}
    assert sorted(cdn.paths) == ["/index", "/one", "/two"]
    assert {visit.headers["X-Key"] for visit in cdn.everything} == {None}
    assert not stranger.everything
