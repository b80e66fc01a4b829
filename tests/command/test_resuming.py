"""A crawl that goes on with another command than it began with."""

import csv
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.command.support import Held
from tests.support.fleets import json_lines
from tests.support.sites import Answer, html, in_turn, pages


@pytest.fixture
def halt(command, site, name):
    """Starts a crawl of three pages in a row, and stops it after the second."""

    def start(*args):
        held = Held(html("B", "/c"))
        web = site({"/": html("A", "/b"), "/b": held, "/c": html("C")})
        command.crawl(web.url, "--name", name, "--detach", *args)
        held.wait()
        command("stop", name)
        held.let_go()
        command("wait", name)
        return web

    return start


def test_with_its_name_alone_it_keeps_its_options(command, halt, name):
    web = halt("--header", "X-Token: abc", "--exclude", "never", "-o", "sqlite:///items.db")
    assert "warning" not in command("crawl", "--name", name, "--header", "X-More: 1").err
    assert web.visits[-1].headers["X-More"] == "1"
    assert [visit.headers["X-Token"] for visit in web.visits] == ["abc"] * 3
    with closing(sqlite3.connect("items.db")) as database:
        assert database.execute("select count(*) from items").fetchone() == (3,)


def test_with_seeds_it_takes_the_new_options_and_says_what_they_cost(command, halt, name):
    web = halt("--header", "X-Token: abc", "-o", "sqlite:///old.db")
    said = command.crawl(web.url, "--name", name, "-o", "sqlite:///new.db", "-o", "a.warc.gz", "--extract", "text").err
    assert web.visits[-1].headers["X-Token"] is None
    assert "it goes on without --header" in said
    assert "no longer writes to sqlite:" in said
    assert "new.db will lack the 2 items stored so far" in said
    assert "a.warc.gz will lack the pages" in said
    assert "began with other values of --extract" in said


@pytest.mark.parametrize("change", [["--arg", "shelf=b"], ["--main-content"], ["--table", "other"]])
def test_an_option_that_decides_the_items_is_not_changed_silently(command, name, change):
    line = ("--name", name, "--persistent", "--detach", "--arg", "shelf=a")
    command.crawl(*line)
    assert "warning" not in command.crawl(*line, "--no-main-content").err
    assert re.search(f"warning: .* {change[0]}.*--restart", command.crawl(*line, *change).err)
    command("delete", name)


def test_a_program_is_warned_too(command, shared, site, name, caplog):
    options = {"output": "sqlite:///old.db", "max_pages": 5, "webhook": site().url}
    shared.crawl(name=name, persistent=True, **options)
    shared.crawl(name=name, persistent=True).delete()
    assert "action=options-changed" in caplog.text
    assert "goes on without --max-pages, --webhook" in caplog.text
    assert "no longer writes to sqlite:" in caplog.text


def test_a_csv_is_completed_after_a_retry_although_the_log_was_trimmed(command, site, name):
    web = site(pages(60))
    web.routes["/n/59"] = in_turn(Answer(status=403), html("Late"))
    line = (web.url, "--name", name, "--log-budget", "1k", "-o", "out.csv")
    command.crawl(*line)
    assert "trimmed" in command("export", name, status=1).err
    command("retry", name)
    command("wait", name)
    command.crawl(*line)
    assert len(list(csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines()))) == 60
    assert not list(Path().rglob("*.spool"))


def test_delete_removes_a_spool(command, site, name):
    web = site(pages(60) | {"/n/59": Answer(status=403)})
    command.crawl(web.url, "--name", name, "--log-budget", "1k", "-o", "out.csv")
    assert list(Path().rglob("*.spool"))
    command("delete", name)
    assert not list(Path().rglob("*.spool"))


def test_a_spent_budget_refuses_a_retry_and_keeps_the_failures(command, site, name):
    web = site({"/": html("Home", "/dead", "/a", "/b"), "/a": html("A"), "/b": html("B")})
    command.crawl(web.url, "--name", name, "--max-pages", 2, "--domain-concurrency", 1)
    assert "used up its max-pages" in command("retry", name, status=1).err
    assert command.reasons(name) == {"/dead": "http-status"}


def test_a_crawl_that_a_worker_refuses_leaves_the_last_ones_file(command, site):
    Path("out.jsonl").write_text("kept")
    assert "htpp" in command.crawl(site().url, "--fetcher", "htpp", "-o", "out.jsonl", status=1).err
    assert Path("out.jsonl").read_text() == "kept"


def test_export_writes_each_output_or_none(command, site, name):
    command.crawl(site(pages(2)).url, "--name", name)
    command("export", name, "-o", "a.json", "-o", "b.xyz", status=2)
    assert not Path("a.json").exists()
    command("export", name, "-o", "a.json", "-o", "b.json")
    assert Path("a.json").read_text() == Path("b.json").read_text() != ""


def test_a_file_with_no_item_yet_goes_on_although_the_log_was_trimmed(command, site, name):
    web = site(pages(60) | {"/n/59": in_turn(Answer(status=403), html("Late"))})
    Path("spec.toml").write_text('[[rules]]\nmatch = "/n/59"\nfields = { title = "title" }')
    line = (web.url, "--name", name, "--spec", "spec.toml", "--log-budget", "1k", "-o", "a.jsonl", "-o", "a.warc.gz")
    command.crawl(*line)
    command("retry", name)
    command("wait", name)
    command.crawl(*line)
    assert [item["title"] for item in json_lines(Path("a.jsonl").read_text())] == ["Late"]
