"""What ends up in a crawl's files, and what becomes of an earlier crawl's."""

import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from warcio import ArchiveIterator

from celeriac.crawler.frontier import keys
from celeriac.crawler.frontier.packing import pack, unpack
from tests.command.support import Held
from tests.sinks.test_files import SUFFIXES, parse
from tests.support.databases import Ftp
from tests.support.fleets import until
from tests.support.sites import Answer, html, in_turn, pages

SPIDERS = """
import celeriac

class Noting(celeriac.Spider):
    def on_error(self, failure):
        yield {"title": "Broken"}

class Demanding(celeriac.Spider):
    options = {"min_items": 3}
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


@pytest.fixture
def earlier(command, ftp, tmp_path):
    """A file of each format, local and remote, from an earlier crawl: each target with its path."""
    names = [f"out{suffix}" for suffix in (*SUFFIXES, ".warc.gz")]
    files = {str(tmp_path / name): tmp_path / name for name in names}
    files |= {ftp.url(name): ftp.files / name for name in ("out.jsonl", "out.csv", "out.warc.gz")}
    for path in files.values():
        path.write_text("earlier")
    return files


def are_kept(files):
    return {path.read_bytes() for path in files.values()} == {b"earlier"}


def sizes(files):
    """How many items or pages the files hold, as a set."""

    def size(path):
        if not path.name.endswith(".warc.gz"):
            return len(titles_in(path))
        with path.open("rb") as file:
            return sum(
                r.rec_type == "response" and r.http_headers.get_statuscode() == "200" for r in ArchiveIterator(file)
            )

    return set(map(size, files.values()))


def test_earlier_files_outlast_each_kind_of_bad_night(command, earlier, site, name):
    down, thin = site({"/": Answer(status=500)}), site(pages(2))
    line = ("--name", name, "--retries", 0, *outputs(*earlier))
    assert f"out.warc.gz: {name} has no items." in command.crawl(down.url, *line, status=1).err
    said = command.crawl(thin.url, *line, "--min-items", 3, status=3).err
    assert "Kept the earlier out.jsonl, " in said
    assert "has 2 items, and --min-items asks for 3" in said
    assert "went to" not in said
    Path("spec.toml").write_text('[[rules]]\nmatch = "/never"\nfields = { title = "title" }')
    command.crawl(site({"/": html("Home", "/gone")}).url, *line, "--spec", "spec.toml", "--fail-on", "any", status=3)
    assert are_kept(earlier)
    assert not list(Path().rglob("*.spool"))
    command.crawl(thin.url, *line, "--min-items", 2)
    assert sizes(earlier) == {2}


def test_a_night_with_no_change_replaces_the_files(command, earlier, site, name):
    line = (site(pages(2)).url, "--name", name, "--changed-only")
    command.crawl(*line)
    assert "Kept" not in command.crawl(*line, *outputs(*earlier)).err
    assert sizes({target: path for target, path in earlier.items() if "warc" not in target}) == {0}
    assert {path.read_bytes()[:2] for target, path in earlier.items() if "warc" in target} == {b"\x1f\x8b"}


def cursors(shared, command, name):
    key = keys.part(command.status(name)["id"], "cursors")
    return key, {field: unpack(cursor) for field, cursor in shared.redis.client.hgetall(key).items()}


def interrupt(shared, command, name, line, items, number):
    """Follows a crawl in a process of its own, until each file has got that many items."""
    process = shared.shell.start("crawl", *line)
    until(lambda: name in [crawl.name for crawl in shared.client.list()])
    files = [items] * line.count("-o")
    until(lambda: [cursor["items"] for cursor in cursors(shared, command, name)[1].values()] == files)
    process.send(number)
    process.wait()
    return process.log


def test_earlier_files_outlast_kills_and_resumes_until_there_are_enough_items(command, shared, earlier, site, name):
    second, third = Held(html("B", "/c")), Held(html("C"))
    web = site({"/": html("A", "/b"), "/b": second, "/c": third})
    line = (web.url, "--delay", 0, "--timeout", 200, "--name", name, "--min-items", 3, *outputs(*earlier))
    assert "Kept the earlier" in interrupt(shared, command, name, line, 1, signal.SIGINT)
    second.let_go()
    interrupt(shared, command, name, line, 2, signal.SIGKILL)
    assert are_kept(earlier)
    third.let_go()
    shared.shell.run("crawl", *line)
    assert sizes(earlier) == {3}
    assert sorted(web.paths) == ["/", "/b", "/c"]
    assert not list(shared.shell.folder.glob(f".celeriac/spool/{command.status(name)['id']}/*"))


def test_a_crawl_from_before_min_items_goes_on_and_keeps_what_it_had_not_replaced(
    command, shared, site, name, tmp_path
):
    held, lines, table = Held(html("B", "/c")), tmp_path / "out.jsonl", tmp_path / "out.csv"
    table.write_text("earlier")
    web = site({"/": html("A", "/b"), "/b": held, "/c": html("C")})
    line = (web.url, "--delay", 0, "--timeout", 200, "--name", name, *outputs(lines, table))
    interrupt(shared, command, name, line, 1, signal.SIGKILL)
    key, saved = cursors(shared, command, name)
    for field, cursor in saved.items():
        del cursor["keeping"]
        shared.redis.client.hset(key, field, pack(cursor))
    command("stop", name)
    held.let_go()
    command("wait", name)
    shared.shell.run("crawl", *line, "--min-items", 9, status=3)
    assert (titles_in(lines), table.read_text()) == (["A", "B", "C"], "earlier")


@pytest.mark.parametrize("options", [{"min_items": 3}, {"spider": "Demanding"}], ids=["a keyword", "a spider's"])
def test_min_items_holds_for_whoever_takes_the_result(command, shared, spiders, site, options, caplog):
    crawl, file = shared.crawl(site(pages(2)).url, **options), Path("out.jsonl")
    file.write_text("earlier")
    assert "Kept the earlier out.jsonl" in command("export", crawl.id, "--follow", "-o", file, status=3).err
    assert "asks for 3" in command("wait", crawl.id, status=3).err
    assert (crawl.export(file), file.read_text()) == (0, "earlier")
    assert "action=output-kept" in caplog.text
    assert len(command("export", crawl.id, status=3).records) == crawl.export("new.csv") == 2


def test_an_export_of_a_crawl_that_got_nothing_keeps_the_file(command, shared, site):
    crawl, file = shared.crawl(site().url), Path("out.json")
    file.write_text("earlier")
    command("export", crawl.id, "--follow", "-o", file, status=1)
    assert file.read_text() == "earlier"


def test_a_crawl_that_is_stopped_before_its_first_item_keeps_the_files(command, shared, earlier, site, name):
    held = Held(Answer(status=404))

    def stop():
        held.wait()
        shared.client.get(name).stop()
        held.let_go()

    web = site({"/": held, "/more": html("More")})
    line = (web.url, web.url + "more", "--domain-concurrency", 1, "--name", name, *outputs(*earlier))
    with ThreadPoolExecutor() as pool:
        pool.submit(stop)
        assert "Kept the earlier" in command.crawl(*line, status=1).err
    assert "Kept the earlier" in command("export", name, *outputs(*earlier), status=1).err
    assert are_kept(earlier)
    command.crawl(*line)
    assert sizes(earlier) == {1}
