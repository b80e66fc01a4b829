"""The commands that steer and read a crawl on a shared fleet."""

import re

import pytest

import celeriac
from tests.command.support import Held
from tests.support.fleets import json_lines, until
from tests.support.sites import Answer, html, in_turn, moved, pages, plain


def submit(command, name, *args):
    return command.crawl(*args, "--name", name, "--detach").out.strip()


@pytest.mark.parametrize(("verb", "state"), [("pause", "paused"), ("stop", "stopped")])
def test_a_halted_crawl_starts_nothing_and_goes_on_from_its_frontier(command, site, name, verb, state):
    web = site(pages(12))
    held = web.routes["/"] = Held(web.routes["/"])
    submit(command, name, web.url)
    held.wait()
    command(verb, name)
    command(verb, name)
    held.let_go()
    until(lambda: [command.status(name)[key] for key in ("state", "pages", "queued")] == [state, 1, 10])
    assert web.paths == ["/"]
    command("resume", name)
    command("wait", name)
    assert len(command("export", name).records) == 12
    assert sorted(web.paths) == sorted(web.routes)


def test_a_persistent_crawl_idles_and_a_follower_gets_what_is_added(command, shared, site, name):
    web = site({"/": html("Home"), "/later": html("Later", "/")})
    crawl_id = submit(command, name, web.url, "--persistent")
    follower = shared.shell.start("export", crawl_id, "--follow")
    until(lambda: command.status(name)["state"] == "idle")
    command("wait", name, "--timeout", 0.1, status=1)
    command("add", name, f"{web.origin}/later", web.url)
    until(lambda: "Later" in follower.log)
    command("stop", name)
    assert follower.wait() == 0
    assert [record["title"] for record in json_lines(follower.log)] == ["Home", "Later"]
    assert "has stopped" in command("add", name, web.url, status=1).err


def test_an_unfinished_name_is_resumed_on_its_own_terms_or_restarted(command, site, name):
    web = site({"/": html("Home")})
    first = submit(command, name, web.url, "--persistent")
    assert submit(command, name, web.url, "--persistent", "--retries", 1) == first
    assert "--restart" in command.crawl(web.url, "--name", name, "--scope", "any", status=2).err
    assert submit(command, name, web.url, "--restart") != first
    assert command.ask("wait", first)[0]["reason"] == "requested"


def test_retry_takes_only_the_failures_of_its_reason(command, site, name):
    late, big = in_turn(Answer(status=404), html("Late", "/more")), html("x" * 2000)
    web = site({"/": html("Home", "/late", "/big"), "/late": late, "/big": big, "/more": html("More")})
    command.crawl(web.url, "--name", name, "--max-bytes", 1000, "--fail-on", "too-large", status=3)
    command("retry", name, "--reason", "http-status")
    command("wait", name)
    assert command("export", name).titles == ["Home", "Late", "More"]
    assert (command.reasons(name), web.paths.count("/big")) == ({"/big": "too-large"}, 1)


def test_explain_and_domains_account_for_every_url(command, site, name):
    routes = {"/robots.txt": plain("User-agent: *\nDisallow: /shut"), "/old": moved("/new"), "/text": plain("x")}
    web = site({"/": html("Home", "/old", "/shut", "/text", "/gone", "/no"), "/new": html("New", "/deep"), **routes})
    command.crawl(web.url, "--name", name, "--max-depth", 1, "--exclude", "/no$")
    expected = {
        "/new/": ("stored", None),
        "/old": ("redirected", None),
        "/gone": ("failed", "http-status"),
        "/shut": ("skipped", "robots"),
        "/text": ("skipped", "content-type"),
        "/no": ("skipped", "scope"),
        "/deep": ("skipped", "depth"),
        "/never": ("unseen", None),
    }
    found = {path: command.ask("explain", name, web.origin + path)[0] for path in expected}
    assert {path: (each["outcome"], each["reason"]) for path, each in found.items()} == expected
    [domain] = command.ask("domains", name)
    assert (domain["domain"], domain["requests"], domain["errors"]) == (web.host, 5, 1)


def test_a_bloom_filter_stands_in_for_the_seen_set_and_warns_when_it_is_too_small(command, shared, site, name):
    web = site(pages(60))
    ran = command.crawl(web.url, "--name", name, "--dedup", "bloom", "--expected-urls", 30, "--error-rate", 1e-9)
    assert len(ran.records) == len(set(web.paths)) == len(web.paths) > 50
    assert "past its capacity" in ran.err
    assert not shared.redis.client.exists(f"celeriac:crawl:{command.status(name)['id']}:seen")
    assert command.ask("explain", name, web.url)[0]["certain"] is False


def test_a_crawl_goes_when_it_is_deleted_or_its_time_is_up(command, shared, site, name):
    web = site(pages(3))
    kept = submit(command, name, web.url, "--keep", "forever")
    brief = submit(command, f"{name}-brief", web.url, "--keep", "1s")
    command("wait", name)
    assert [command.ask("delete", name), command.ask("delete", name)] == [[{"deleted": 1}], [{"deleted": 0}]]
    command("status", name, status=2)
    assert not shared.redis.client.keys(f"*{kept}*")
    until(lambda: not shared.redis.client.keys(f"*{brief}*"))


def test_a_full_disk_ends_the_command_and_the_next_one_completes_the_file(shared, site, name):
    web, shell = site(pages(60)), shared.shell
    line = f"celeriac crawl {web.url} --delay 0 --name {name} -o full.jsonl"
    # With a limit on a file's size, a write is cut short and the next one fails, as on a full disk.
    failed = shell.run("-c", f"ulimit -f 4; {line}", command="bash", status=1)
    assert "full.jsonl" in failed.err
    assert "Traceback" not in failed.err
    shell.run("-c", line, command="bash")
    records = json_lines((shell.folder / "full.jsonl").read_text())
    assert sorted(record["url"].removeprefix(web.origin) for record in records) == sorted(web.routes)
    assert sorted(web.paths) == sorted(web.routes)


def test_wait_and_export_tell_of_the_error_that_stopped_a_crawl(command, site, name):
    submit(command, name, site().url, "--fetcher", "htpp")
    for words in (["wait"], ["wait", "--json"], ["export"], ["export", "-o", "new.jsonl"]):
        assert re.search("^error: .*htpp", command(*words, name, status=1).err, re.MULTILINE)


def test_export_says_that_a_crawl_is_unfinished(command, site, name):
    submit(command, name, "--spider", "unknown")
    assert f"warning: {name} is unfinished" in command("export", name).err
    command("stop", name)
    assert f"warning: {name} is unfinished" in command("export", name, "--follow").err
    command.crawl(site({"/": html("Home")}).url, "--name", name, "--restart")
    assert "warning" not in command("export", name).err


def test_export_says_that_it_cannot_follow_a_crawl_with_no_fleet(bare):
    with celeriac.local("data") as client:
        client.crawl(name="left", persistent=True)
    assert "--follow has nothing to wait for" in bare("export", "left", "--follow", "--data-dir", "data").err
