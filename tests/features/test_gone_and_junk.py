"""`--changed-only --key url --skip junk`, which keeps a search index in step with a site."""

from tests.support.sites import html

PAGES = {path: html(path, extra=f"<p>All about {path}.</p>") for path in ("/a", "/b")}


def refresh(command, name, web):
    options = "--changed-only", "--key", "url", "--skip", "junk", "--extract", "text", "--name", name
    records = command.crawl(web.url, *options).records
    return {record["url"].removeprefix(web.origin): record["change"] for record in records}


def test_an_unlinked_page_stays_while_it_stands_for_a_linked_copy(command, site, name):
    web = site({"/": html("Home", "/a", "/b"), **PAGES})
    refresh(command, name, web)
    web.routes |= {"/": html("Home", "/c", "/b"), "/c": PAGES["/a"]}
    assert refresh(command, name, web) == {}
    del web.routes["/a"]
    assert refresh(command, name, web) == {"/a": "gone", "/c": "new"}


def test_a_notice_in_place_of_every_page_takes_none_away(command, site, name):
    routes, notice = {"/": html("Home", "/a", "/b"), **PAGES}, html("Maintenance", extra="<p>Back soon.</p>")
    web = site(routes)
    refresh(command, name, web)
    web.routes = dict.fromkeys(routes, notice)
    assert "gone" not in refresh(command, name, web).values()
    web.routes, web.otherwise = {}, notice
    assert "gone" not in refresh(command, name, web).values()
    web.routes = routes
    assert set(refresh(command, name, web).values()) == {"changed"}
