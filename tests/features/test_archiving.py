"""What a crawl puts in a WARC file."""

from pathlib import Path

from warcio import ArchiveIterator

from tests.support.sites import Answer, moved

SHELL = "<body><script>document.title = 'Dra' + 'wn'</script>"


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
