"""What a crawl puts in a WARC file."""

from pathlib import Path

import pytest
from warcio import ArchiveIterator

from tests.command.support import LOOPBACK
from tests.support.sites import Answer, html, moved

SHELL = "<body><script>document.title = 'Dra' + 'wn'</script>"
PNG, PDF = Answer("png", kind="image/png"), Answer("%PDF", kind="application/pdf")


def records_in(path):
    with Path(path).open("rb") as file:
        return [(each.rec_type, each.http_headers, each.content_stream().read()) for each in ArchiveIterator(file)]


def test_a_browser_crawl_keeps_what_the_server_sent_and_no_login(command, site):
    web = site({"/": moved("/app"), "/app": Answer(SHELL)})
    command.crawl(web.url, "--fetcher", "browser", "--header", "Authorization: x", "-o", "a.warc.gz", "-o", "a.jsonl")
    records = records_in("a.warc.gz")
    assert '"title":"Drawn"' in Path("a.jsonl").read_text()
    responses = [(headers.get_statuscode(), body) for kind, headers, body in records if kind == "response"]
    assert responses == [("302", b""), ("200", SHELL.encode())]
    assert [headers["Authorization"] for kind, headers, _ in records if kind == "request"] == [None, None]


def archived(path):
    """Returns each response's URL and body."""
    with Path(path).open("rb") as file:
        responses = (each for each in ArchiveIterator(file) if each.rec_type == "response")
        return [(each.rec_headers["WARC-Target-URI"], each.content_stream().read()) for each in responses]


def test_assets_are_archived_from_any_host_and_each_is_fetched_once(command, site, name):
    far = site({"/embed": html("Embed", "/further", extra="<img src=e.png>"), "/e.png": PNG, "/bucket.pdf": PDF})
    shared = '<link rel=stylesheet href="/s.css"><img src="/both.png"><img src="/lost.png"><img src="/moved.png">'
    own = f'<img data-src="/lazy.png"><iframe src="{far.url}embed"></iframe><iframe src="/frame"></iframe>'
    files = {
        "/": html("Home", "/a", "/both.png", "/a.pdf", "/out.pdf", far.url, extra=shared + own),
        "/a": html("A", "/both.png", extra=shared + '<iframe src="/"></iframe>'),
        "/frame": html("Frame"),
        "/s.css": Answer('@import "t.css";', kind="text/css"),
        "/t.css": Answer('@import "s.css"; p { background: url(bg.png) }', kind="text/css"),
        **dict.fromkeys(("/bg.png", "/both.png", "/lazy.png", "/new.png"), PNG),
        "/a.pdf": PDF,
        "/moved.png": moved("/new.png"),
        "/out.pdf": moved(far.url + "bucket.pdf"),
    }
    web = site(files)
    ran = command.crawl(web.url, *LOOPBACK, "--assets", "-o", "a.warc.gz", "-o", "-", "--name", name)
    assert ran.titles == ["A", "Frame", "Home"]
    assert (sorted(web.paths), sorted(far.paths)) == (sorted([*files, "/lost.png"]), sorted(far.routes))
    expected = [
        (each.origin + path, answer.body.encode()) for each in (web, far) for path, answer in each.routes.items()
    ]
    assert sorted(each for each in archived("a.warc.gz") if "lost" not in each[0]) == sorted(expected)
    assert [failure["url"] for failure in command.ask("failures", name)] == [web.url + "lost.png"]


def test_the_deepest_pages_get_their_assets_and_files_and_a_link_check_shares_the_requests(command, site, name):
    extra = '<link rel=stylesheet href="/s.css"><img src="/a.png"><img src="/ad.png"><img src="/lost.png">'
    style = Answer("p { background: url(bg.png) }", kind="text/css")
    web = site({"/": html("Home", "/a.pdf", extra=extra), "/a.png": PNG, "/a.pdf": PDF, "/s.css": style})
    options = "--max-depth", 0, "--exclude", "/ad", "--check-links", "--name", name
    command.crawl(web.url, "--assets", "-o", "a.warc.gz", *options)
    assert sorted(path for path in web.paths if path != "/a.pdf") == ["/", "/a.png", "/bg.png", "/lost.png", "/s.css"]
    assert dict(archived("a.warc.gz"))[web.url + "a.pdf"] == b"%PDF"
    referrers = {each["url"]: each["referrers"] for each in command.ask("failures", name)}
    assert referrers == {web.url + "lost.png": [web.url], web.url + "bg.png": [web.url + "s.css"]}


def test_assets_need_an_archive(command, site):
    assert "needs a WARC output" in command.crawl(site().url, "--assets", "-o", "a.csv", status=2).err


@pytest.mark.long
def test_with_a_browser_what_scripts_load_is_archived_too(command, site):
    files = {
        "/": html("Home", "/a.pdf", extra='<script type=module src="/app.js"></script>'),
        "/app.js": Answer('import "./part.js"', kind="text/javascript"),
        "/part.js": Answer('fetch("/rows")', kind="text/javascript"),
        "/rows": Answer("[]", kind="application/json"),
        "/a.pdf": PDF,
    }
    web = site(files)
    command.crawl(web.url, "--fetcher", "browser", "--assets", "-o", "a.warc.gz")
    assert sorted(archived("a.warc.gz")) == sorted(
        (web.origin + path, each.body.encode()) for path, each in files.items()
    )
