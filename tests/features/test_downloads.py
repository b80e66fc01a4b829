"""`--files`, `--download` and `response.download`."""

import gzip
import hashlib
import sqlite3
import threading
from contextlib import closing
from pathlib import Path, PurePosixPath

import psutil
import pytest
from urllib3 import HTTPHeaderDict

from celeriac.crawler.features.downloads.draft import path_of
from tests.command.support import LOOPBACK
from tests.support.fleets import PATIENCE, until
from tests.support.sites import Answer, html, in_turn, moved

SPIDER = """
import celeriac

class Pictures(celeriac.Spider):
    name = "pictures"

    def parse(self, response):
        for image in response.css("img"):
            yield response.download(image.attrib["src"], meta={"alt": image.attrib["alt"]})
"""


def file(body, kind="application/zip", **headers):
    return Answer(body, kind=kind, headers={name.replace("_", "-"): value for name, value in headers.items()})


def with_etag(body):
    return lambda visit: Answer(status=304) if visit.headers["If-None-Match"] == body else file(body, ETag=body)


def saved(records, folder="files"):
    """Returns each file's content by its URL's last segment, after checking it against its item."""
    found = {}
    for item in (record for record in records if "sha256" in record):
        content = (Path(folder) / item["path"]).read_bytes()
        assert (item["bytes"], item["sha256"]) == (len(content), hashlib.sha256(content).hexdigest())
        assert found.setdefault(item["url"].rpartition("/")[2], content) is content
    return found


@pytest.mark.parametrize(
    ("path", "kind", "disposition", "expected"),
    [
        ("/get.php?id=1", "application/pdf", None, "get-*.pdf"),
        ("/get", "text/csv", "attachment; filename=a.txt; filename*=UTF-8''caf%C3%A9.csv", "café-*.csv"),
        ("/get", "text/csv", 'attachment; filename="caf\xc3\xa9.csv"', "café-*.csv"),
        ("/a.zip", "application/zip", "attachment; filename*=nonsense''%", "*.zip"),
        ("/a.zip", "application/zip", 'attachment; filename=".."', "*.zip"),
        ("/report.pdf", "text/html", None, "report-*.html"),
        ("/data.csv", "application/octet-stream", "inline", "data-*.csv"),
    ],
)
def test_a_file_is_named_for_what_it_is(path, kind, disposition, expected):
    headers = HTTPHeaderDict({"Content-Type": kind} | ({"Content-Disposition": disposition} if disposition else {}))
    assert PurePosixPath(path_of(f"http://a.example{path}", headers)).match(f"a.example/{expected}")


@pytest.mark.parametrize("fetcher", ["http", "impersonate"])
def test_links_and_assets_that_match_are_saved_once_from_any_host(command, site, name, fetcher):
    packed = gzip.compress(b"tar")
    far = site({"/far.png": file("far", "image/png"), "/signed?by=x": file("bucket")})
    files = {
        "/empty.zip": file(b""),
        "/over-max-bytes.zip": file(b"x" * 5000),
        "/coded.zip": file(gzip.compress(b"plain"), Content_Encoding="gzip"),
        "/a.tar.gz": file(packed, Content_Encoding="gzip"),
        "/out.zip": moved(far.url + "signed?by=x"),
        "/cut.zip": in_turn(file(iter([b"half"]), Content_Length=8), file("whole")),
        "/huge.zip": file(iter([b"x" * 20_000])),
        "/private.zip": file("no"),
    }
    routes = {
        "/": html("Home", "/next", "/lost.zip", *files, extra=f'<img src="{far.url}far.png">'),
        "/next": html("Next", "/empty.zip"),
        "/robots.txt": Answer("User-agent: *\nDisallow: /private"),
    }
    web = site(files | routes)
    options = "--max-bytes", 2000, "--max-file-bytes", 10_000, "--fetcher", fetcher, "--name", name
    ran = command.crawl(web.url, *LOOPBACK, "--files", "files", "--download", r"\.(zip|png|gz)$", *options)
    assert saved(ran.records) == {
        "empty.zip": b"",
        "over-max-bytes.zip": b"x" * 5000,
        "coded.zip": b"plain",
        "a.tar.gz": packed,
        "out.zip": b"bucket",
        "cut.zip": b"whole",
        "far.png": b"far",
    }
    assert command.reasons(name) == {"/lost.zip": "http-status", "/huge.zip": "too-large", "/private.zip": "robots"}
    assert sum(path.is_file() for path in Path("files").rglob("*")) == 7
    assert sorted(web.paths) == sorted([*{*files, "/", "/next", "/lost.zip"} - {"/private.zip"}, "/cut.zip"])
    assert "has 7 files" in ran.err
    assert "--max-file-bytes" in ran.err


def test_a_file_is_fetched_again_only_if_it_changed_there_or_here(command, site):
    routes = {f"/{stem}.zip": with_etag(stem) for stem in ("same", "newer", "edited", "deleted")}
    web = site(routes | {"/get.zip": moved("/real.zip"), "/real.zip": with_etag("real")})
    web.routes["/"] = html("Home", *routes, "/get.zip")
    words = web.url, "--files", "files", "--download", "zip$"
    first = saved(command.crawl(*words).records)
    web.routes["/newer.zip"] = with_etag("second")
    next(Path("files").glob("*/edited-*")).write_text("EDITED")
    next(Path("files").glob("*/deleted-*")).unlink()
    web.everything.clear()
    assert saved(command.crawl(*words).records) == first | {"newer.zip": b"second"}
    assert sorted(visit.path for visit in web.visits if visit.status == 304) == ["/real.zip", "/same.zip"]


def test_a_seed_may_be_a_file_and_a_page_that_matches_is_still_crawled(command, site):
    web = site({"/files/a": file("a"), "/files/list": html("List", "/files/b"), "/files/b": file("b")})
    options = "--files", "f", "--download", "files", "-o", "-", "-o", "sqlite:///items.db"
    records = command.crawl(web.url + "files/a", web.url + "files/list", *options).records
    with closing(sqlite3.connect("items.db")) as database:
        assert database.execute("select count(*) from items").fetchone() == (4,)
    assert sorted(saved(records, "f")) == ["a", "b", "list"]
    assert [record["title"] for record in records if "title" in record] == ["List"]


@pytest.mark.parametrize("key", [(), ("--key", "url")], ids=["pages", "keys"])
def test_under_changed_only_an_unchanged_file_gives_no_item(command, site, name, key):
    def changes():
        return {record["url"].removeprefix(web.url): record["change"] for record in command.crawl(*words).records}

    files = {"/a.zip": with_etag("a"), "/b.zip": with_etag("b"), "/c.zip": file("c"), "/d.zip": file("d")}
    web = site(files | {"/": html("Home", *files)})
    words = web.url, "--files", "files", "--download", "zip$", "--changed-only", "--name", name, *key
    assert changes() == dict.fromkeys(("", "a.zip", "b.zip", "c.zip", "d.zip"), "new")
    web.routes |= {"/b.zip": with_etag("other"), "/d.zip": file("other")}
    assert changes() == {"b.zip": "changed", "d.zip": "changed"}
    assert changes() == {}


def test_each_name_remembers_its_own_files_until_it_is_deleted(command, site, name):
    def changes(name):
        words = web.url, "--files", "files", "--download", "zip$", "--changed-only", "--name", name
        return [record["change"] for record in command.crawl(*words).records if "path" in record]

    web = site({"/": html("Home", "/a.zip"), "/a.zip": with_etag("a")})
    assert [changes(each) for each in (name, f"{name}-2", name)] == [["new"], ["new"], []]
    command("delete", name)
    assert changes(name) == ["new"]


def test_a_folder_that_cannot_be_written_is_named_before_any_request(command, site):
    web = site({"/": html("Home")})
    Path("taken").touch()
    assert "without --files" in command.crawl(web.url, "--download", "x", status=2).err
    assert "cannot write to" in command.crawl(web.url, "--files", "taken/below", status=1).err
    assert web.everything == []


@pytest.mark.long
def test_a_spider_downloads_with_meta_and_a_kill_leaves_no_part(fleet, site):
    go_on = threading.Event()

    def slowly():
        yield from (b"x" * 1_000_000 for _ in range(300))
        go_on.wait(PATIENCE)

    def draft_size():
        drafts = (each for one in worker.family() for each in Path(f"/proc/{one.pid}/fd").iterdir())
        return max((each.stat().st_size for each in drafts if folder in each.resolve().parents), default=0)

    web = site({"/": html("Home", extra='<img src=/a.png alt="Leek">'), "/a.png": lambda _: file(slowly())})
    folder, spider = fleet.shell.folder / "files", fleet.shell.write("pictures.py", SPIDER)
    worker = fleet.worker("--spiders", spider)
    crawl = fleet.crawl([web.url], spider="pictures", files=str(folder))
    until(lambda: draft_size() > 299_000_000)
    assert psutil.Process(worker.pid).memory_info().rss < 200_000_000
    worker.kill()
    assert list(folder.rglob("*")) == []
    go_on.set()
    fleet.worker("--spiders", spider)
    [item] = fleet.finish(crawl)
    assert (item["bytes"], item["meta"], item["parent"]) == (300_000_000, {"alt": "Leek"}, web.url)
    assert [path for path in folder.rglob("*") if path.is_file()] == [folder / item["path"]]
