"""The command with a private fleet, in processes of its own."""

import contextlib
import csv
import gzip
import json
import os
import pty
import signal
import subprocess

import pytest
import redis
from warcio import ArchiveIterator

from celeriac.private.folder import DataFolder
from tests.command.support import Held, alive, lines_in, wait_until_gone
from tests.support.fleets import BIN, json_lines, until
from tests.support.sites import html, pages


@pytest.fixture
def web(site):
    """Its last page waits for `web.held.let_go()`."""
    made = site(pages(40))
    made.held = made.routes["/n/39"] = Held(made.routes["/n/39"])
    made.urls = sorted(made.origin + path for path in made.routes)
    yield made
    made.held.let_go()


def start_crawl(shell, web, *args):
    process = shell.start("crawl", web.url, "--delay", 0, "--timeout", 200, "--name", "c", "-o", "out.jsonl", *args)
    web.held.wait()
    until(lambda: lines_in(shell.folder / "out.jsonl") >= 20, "some items")
    return process


def urls_in(text):
    return sorted(record["url"] for record in json_lines(text))


def test_the_demo_keeps_data_and_summary_apart_and_can_be_asked_about_afterwards(shell):
    ran = shell.run("demo")
    assert len(ran.records) == 20
    assert "1 URL failed (1 http-status)" in ran.err
    assert "\x1b" not in ran.err
    [status] = shell.ask("list")
    assert (status["name"], status["reason"], status["stats"]["items_scraped"]) == ("demo", "finished", 20)
    assert shell.run("export", "demo").records == ran.records


def test_a_running_fleet_answers_other_commands_refuses_a_second_and_leaves_no_process(shell, web):
    process = start_crawl(shell, web)
    family = process.family()
    assert any("-server" in member.name() for member in family)
    assert shell.ask("status", "c")[0]["state"] == "running"
    assert "--data-dir" in shell.crawl(web.url, "--name", "other", status=None).err
    web.held.let_go()
    assert process.wait() == 0
    assert alive(family) == []
    assert sorted(web.paths) == sorted(web.routes)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_an_interrupted_crawl_goes_on_without_fetching_anything_twice(shell, web, number, status):
    process = start_crawl(shell, web)
    family = process.family()
    process.send(number)
    until(lambda: "Finishing the requests in flight" in process.log, "the drain to begin")
    web.held.let_go()
    assert (process.wait(), alive(family)) == (status, [])
    assert "Paused c" in process.log
    shell.crawl(web.url, "--name", "c", "-o", "out.jsonl")
    assert urls_in((shell.folder / "out.jsonl").read_text()) == web.urls
    assert sorted(web.paths) == sorted(web.routes)


@pytest.mark.parametrize("victims", ["the command", "every process"])
def test_after_kill_9_each_output_ends_with_every_page_once(shell, web, victims):
    outputs = [word for name in ("a.jsonl.gz", "a.json", "a.csv", "a.warc.gz") for word in ("-o", name)]
    process = start_crawl(shell, web, *outputs)
    family = process.family()
    process.popen.kill() if victims == "the command" else process.kill()
    wait_until_gone(family)
    web.held.let_go()
    with (shell.folder / "out.jsonl").open("a") as out:
        out.write('{"url": "half a li')
    assert "Resuming c" in shell.crawl(web.url, "--name", "c", "-o", "out.jsonl", *outputs).err

    folder = shell.folder
    assert urls_in((folder / "out.jsonl").read_text()) == web.urls
    assert urls_in(gzip.decompress((folder / "a.jsonl.gz").read_bytes()).decode()) == web.urls
    assert sorted(record["url"] for record in json.loads((folder / "a.json").read_text())) == web.urls
    assert (
        sorted(row["url"] for row in csv.DictReader((folder / "a.csv").read_text("utf-8-sig").splitlines())) == web.urls
    )
    with (folder / "a.warc.gz").open("rb") as archive:
        responses = [r.rec_headers["WARC-Target-URI"] for r in ArchiveIterator(archive) if r.rec_type == "response"]
    assert sorted(responses) == web.urls
    shell.run("check", "a.warc.gz", command="warcio")


def test_a_worker_that_dies_is_replaced(shell, web):
    process = start_crawl(shell, web, "--concurrency", 2)
    for member in process.family():
        if any(link.raddr and link.raddr.ip == web.host for link in member.net_connections("tcp")):
            member.kill()
    web.held.let_go()
    assert process.wait() == 0
    assert urls_in((shell.folder / "out.jsonl").read_text()) == web.urls
    assert "process-restarted" in process.log


def test_a_data_folder_that_cannot_be_written_ends_the_command_and_loses_nothing(shell, web):
    process = start_crawl(shell, web)
    folder = DataFolder(shell.folder / ".celeriac")
    # Redis answers after a failed snapshot as it does on a full disk.
    (folder.redis / "dump.rdb").mkdir()
    with redis.Redis.from_url(folder.holder().url) as server:
        server.config_set("save", "3600 1")
        server.bgsave()
    assert process.wait() == 1
    assert f"cannot write to the data folder {folder.path}" in process.log
    assert "Traceback" not in process.log
    (folder.redis / "dump.rdb").rmdir()
    (status,) = shell.ask("status", "c")
    assert (status["state"], status["in_flight"], status["backlog"]["fetch"]) == ("paused", 0, 0)
    web.held.let_go()
    shell.crawl(web.url, "--name", "c", "-o", "out.jsonl")
    assert urls_in((shell.folder / "out.jsonl").read_text()) == web.urls


def test_a_terminal_gets_a_live_line_and_no_escape_from_a_page(shell, site):
    held = Held(html("Late"))
    web = site({"/": html("Home", "/late", "/gone\x1b[2J"), "/late": held})
    ours, theirs = pty.openpty()
    command = [BIN / "celeriac", "crawl", web.url, "--delay", "0", "-o", "out.jsonl"]
    shown = b""
    with subprocess.Popen(command, cwd=shell.folder, env=shell.env | {"TERM": "xterm"}, stderr=theirs):
        os.close(theirs)
        with contextlib.suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
            while part := terminal.read(1000):
                if b"\r1 page, " in (shown := shown + part):
                    held.let_go()
    assert b"queued, " in shown
    assert b"\r\x1b[KFinished" in shown
    assert b"\x1b[2J" not in shown
