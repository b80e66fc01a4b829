"""What ends up in a crawl's files, and what becomes of an earlier crawl's."""

from pathlib import Path

import pytest

from tests.sinks.test_files import SUFFIXES, parse
from tests.support.databases import Ftp
from tests.support.sites import Answer, html, in_turn, pages

SPIDERS = """
import celeriac

class Noting(celeriac.Spider):
    def on_error(self, failure):
        yield {"title": "Broken"}
"""


@pytest.fixture(scope="module")
def ftp():
    with Ftp() as server:
        yield server


@pytest.fixture(scope="module")
def spiders(shared):
    worker = shared.worker("--spiders", shared.shell.write("outputs.py", SPIDERS))
    yield
    worker.popen.terminate()
    worker.wait()


def outputs(*targets):
    return [word for target in targets for word in ("-o", target)]


def titles_in(path):
    return sorted(item["title"] for item in parse("".join(Path(path).suffixes), Path(path).read_bytes()))


def test_a_file_holds_both_items_of_a_page_that_was_retried(command, spiders, site, name):
    web = site({"/": html("Home", "/late"), "/late": in_turn(Answer(status=404), html("Late"))})
    command.crawl(web.url, "--name", name, "--spider", "Noting")
    command("retry", name)
    command("wait", name)
    files = [f"out{suffix}" for suffix in SUFFIXES]
    command("export", name, *outputs(*files))
    assert [titles_in(file) for file in files] == [["Broken", "Home", "Late"]] * len(files)
    assert command.status(name)["stats"]["items_scraped"] == 3


def test_a_remote_file_is_checked_before_any_request_and_nothing_is_destroyed(command, ftp, site, name):
    web, file = site(pages(1)), ftp.files / "checked.jsonl"
    file.write_text("earlier")
    said = command.crawl(web.url, *outputs(ftp.url(file.name), ftp.url("b.csv", "celeriac:hunter2")), status=2).err
    assert "Authentication failed" in said
    assert "hunter2" not in said
    assert (web.everything, list(ftp.files.glob("checked*")), file.read_text()) == ([], [file], "earlier")
    command.crawl(web.url, "--name", name, "-o", ftp.url(file.name))
    assert titles_in(file) == ["N0"]
    command("export", name, *outputs("a.csv", ftp.url("a.csv", "celeriac:hunter2")), status=2)
    assert not Path("a.csv").exists()
