import gzip
import subprocess
import sys
from contextlib import closing

import pytest
from warcio.archiveiterator import ArchiveIterator

from celeriac.crawler.sinks.files import open_file
from celeriac.crawler.sinks.protocol import Bookmark, Exchange

START = Bookmark()
PAGE = Exchange("http://shop.example/", "2026-01-31T12:00:00.000Z", "GET", [], None, 200, [], b"<p>Hi")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "out.warc.gz"


def archive(path, *exchanges, start=START):
    with closing(open_file(str(path), start, path.parent / "spool")) as sink:
        sink.write([{"title": "no part of an archive"}])
        sink.archive(exchanges)
        sink.finish(True)
        return sink.flush()


def records(path):
    with path.open("rb") as file:
        # warcio can check a payload's digest only where it parses the HTTP head, so that takes a pass of its own.
        for record in ArchiveIterator(file, check_digests="raise"):
            record.content_stream().read()
        file.seek(0)
        found = ArchiveIterator(file, no_record_parse=True)
        return [(record.rec_headers, record.raw_stream.read()) for record in found]


def test_an_empty_crawl_leaves_the_description(path):
    archive(path)
    [(head, block)] = records(path)
    assert (head.protocol, head["WARC-Type"], head["WARC-Filename"]) == ("WARC/1.1", "warcinfo", "out.warc.gz")
    assert block.startswith(b"software: celeriac/")


def test_warcio_accepts_an_archive_that_was_cut_and_resumed(path):
    start = archive(path, PAGE)
    second = PAGE._replace(url="http://shop.example/b c", body=None, headers=[("Nämé", "é; 東")])
    archive(path, second, start=start)
    path.write_bytes(path.read_bytes()[:-9])
    archive(path, second, start=start)
    check = [sys.executable, "-c", "from warcio.cli import main; main()", "check", "-v", path]
    assert subprocess.run(check, capture_output=True, text=True, check=True).stdout.count("digest pass") == 5
    assert [(head["WARC-Type"], head["WARC-Target-URI"]) for head, _ in records(path)] == [
        ("warcinfo", None),
        ("response", "http://shop.example/"),
        ("request", "http://shop.example/"),
        ("response", "http://shop.example/b%20c"),
        ("request", "http://shop.example/b%20c"),
    ]


def test_headers_agree_with_the_decoded_body(path):
    sent = [("Content-Encoding", "gzip"), ("transfer-encoding", "chunked"), ("Content-Length", "9"), ("X", "é\r\n b")]
    archive(path, PAGE._replace(headers=sent))
    _, (response, block), (request, _) = records(path)
    assert block == (
        b"HTTP/1.1 200 OK\r\nX-Crawler-Content-Encoding: gzip\r\nX-Crawler-transfer-encoding: chunked\r\n"
        b"X-Crawler-Content-Length: 9\r\nX: \xe9 b\r\nContent-Length: 5\r\n\r\n<p>Hi"
    )
    assert response["WARC-Date"] == request["WARC-Date"] == PAGE.fetched_at
    assert request["WARC-Concurrent-To"] == response["WARC-Record-ID"]


def test_only_a_body_that_was_left_unread_is_truncated(path):
    unread = PAGE._replace(body=None)
    archive(path, unread, PAGE._replace(body=b""), unread._replace(status=304), unread._replace(method="HEAD"))
    assert [head["WARC-Truncated"] for head, _ in records(path)[1::2]] == ["unspecified", None, None, None]


def test_a_request_is_kept_without_its_credentials(path, monkeypatch):
    monkeypatch.setenv("CELERIAC_SECRET_SHOP", "hunter2")
    secret = [(name, "hunter3") for name in ("Authorization", "cookie", "Proxy-Authorization", "X-Api-Key")]
    headers = [("Accept", "*/*"), ("X-Shop", "hunter2"), *secret]
    url = "http://me:hunter4@shop.example:81/find?q=1#top"
    archive(path, PAGE._replace(url=url, method="POST", request_headers=headers, request_body=b"a=1"))
    assert records(path)[2][1] == (
        b"POST /find?q=1 HTTP/1.1\r\nHost: shop.example:81\r\nAccept: */*\r\nX-Shop: ***\r\n\r\na=1"
    )
    assert b"hunter" not in gzip.decompress(path.read_bytes())
