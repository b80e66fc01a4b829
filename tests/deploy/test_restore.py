"""A crawl that is restored into an empty Redis loses nothing and stores nothing twice."""

import shutil
import threading
from contextlib import closing

import pytest

from celeriac.crawler.checkpoints.folder import Checkpoints
from celeriac.crawler.frontier.client import RedisClient
from tests.support.fleets import json_lines, new_fleet, until
from tests.support.sites import Answer, html, in_turn, moved, pages, plain


@pytest.fixture(scope="module")
def spare(tmp_path_factory):
    """The fleet that crawls are restored into."""
    with new_fleet(tmp_path_factory.mktemp("spare")) as fleet:
        fleet.worker("--concurrency", 8)
        yield fleet


def save(fleet, crawl, folder):
    with closing(RedisClient(fleet.redis.url)) as store:
        Checkpoints(str(folder)).save(store, crawl)


class Valve:
    """An answer that waits until it is opened."""

    def __init__(self, answer):
        self.reached, self.opened, self._answer = threading.Event(), threading.Event(), answer

    def __call__(self, visit):
        self.reached.set()
        self.opened.wait()
        return self._answer


def titles(items):
    return sorted(item["title"] for item in items)


@pytest.mark.parametrize("options", [{}, {"dedup": "bloom", "expected_urls": 2_000_000}, {"max_depth": 9}], ids=str)
def test_each_checkpoint_of_a_live_crawl_ends_with_every_page_once(site, running, spare, tmp_path, options):
    webs = [site(pages(40, after=0.02, width=3)) for _ in range(3)]
    for web in webs:
        web.routes |= {"/n/5": moved("/five"), "/five": web.routes["/n/5"], "/n/39": Answer(status=404)}
        web.routes["/n/7"] = in_turn(Answer(status=503), web.routes["/n/7"])
    crawl = running.crawl([web.url for web in webs], name="live", **options)
    for pages_seen in (0, 15, 45, 75, 105):
        until(lambda n=pages_seen: sum(len(web.visits) for web in webs) >= n)
        save(running, crawl, tmp_path / str(pages_seen))
    expected = sorted([f"N{n}" for n in range(39)] * 3)
    assert titles(running.finish(crawl)) == expected

    for folder in tmp_path.iterdir():
        restored = spare.client.restore("live", folder)
        assert titles(spare.finish(restored)) == expected
        status = restored.status()
        assert (restored.id, status.reason, status.queued, status.in_flight) == (crawl.id, "finished", 0, 0)
        assert status.stats.items_scraped == len(expected)
        assert [failure.status for failure in restored.failures()] == [404] * 3
        restored.delete()


def test_cookies_robots_rules_and_unread_items_outlive_redis(site, running, spare, tmp_path):
    valve = Valve(html("slow", "/", "/inner", "/private"))
    home = html("home", "/slow")
    home.headers["Set-Cookie"] = "session=s3; Path=/"
    robots = plain("User-agent: *\nDisallow: /private")
    web = site({"/": home, "/slow": valve, "/inner": html("inner"), "/robots.txt": robots})
    crawl = running.crawl(web.url, name="login")
    until(lambda: valve.reached.is_set() and crawl.status().stats.items_scraped)
    save(running, crawl, tmp_path)
    crawl.delete()
    valve.opened.set()

    assert titles(spare.finish(spare.client.restore("login", tmp_path))) == ["home", "inner", "slow"]
    assert web.paths == ["/", "/slow", "/slow", "/inner"]
    assert [visit.headers["Cookie"] for visit in web.visits[2:]] == ["session=s3"] * 2


def test_a_crawl_that_was_waiting_for_robots_txt_asks_again(site, running, spare, tmp_path):
    valve = Valve(plain("User-agent: *\nDisallow: /n/1"))
    web = site(pages(3) | {"/robots.txt": valve})
    crawl = running.crawl(web.url, name="robots")
    until(valve.reached.is_set)
    save(running, crawl, tmp_path)
    crawl.delete()
    valve.opened.set()
    assert titles(spare.finish(spare.client.restore("robots", tmp_path))) == ["N0", "N2"]


def test_workers_that_knew_the_crawl_forget_what_came_after_the_checkpoint(site, running, tmp_path):
    valve = Valve(html("gate", "/n/1", "/n/2"))
    web = site({"/": valve, "/n/1": html("one", "/n/2"), "/n/2": html("two", "/n/1")})
    crawl = running.crawl(web.url, name="again")
    until(valve.reached.is_set)
    save(running, crawl, tmp_path)
    valve.opened.set()
    assert titles(running.finish(crawl)) == ["gate", "one", "two"]
    crawl.delete()
    assert titles(running.finish(running.client.restore("again", tmp_path))) == ["gate", "one", "two"]


def test_what_a_name_remembers_is_restored_with_its_crawl(site, running, spare, tmp_path):
    web = site(pages(4))
    running.finish(running.crawl(web.url, name="watch", changed_only=True))
    web.routes |= {"/": (valve := Valve(web.routes["/"])), "/n/2": html("edited")}
    crawl = running.crawl(web.url, name="watch", changed_only=True)
    until(valve.reached.is_set)
    save(running, crawl, tmp_path)
    valve.opened.set()
    items = spare.finish(spare.client.restore("watch", tmp_path))
    assert [(item["title"], item["change"]) for item in items] == [("edited", "changed")]


def test_the_crawl_command_goes_on_with_its_file_after_the_data_folder_is_lost(site, shell):
    web = site(pages(60, width=1))
    valves = {n: Valve(web.routes[f"/n/{n}"]) for n in (20, 40)}
    web.routes |= {f"/n/{n}": valve for n, valve in valves.items()}
    saved, output = shell.folder / "saved", shell.folder / "out.jsonl"
    args = (web.url, "--name", "n", "-o", output, "--concurrency", 1, "--checkpoints", saved.as_uri())
    command = shell.start("crawl", "--delay", 0, "--timeout", 200, "--checkpoint-interval", 0.2, *args)
    until(lambda: valves[20].reached.is_set() and (saved / "n.checkpoint").exists())
    early = until(lambda: _read(saved / "n.checkpoint"))
    valves[20].opened.set()
    until(lambda: output.read_text().count("\n") == 40)
    command.kill()
    valves[40].opened.set()
    shutil.rmtree(shell.folder / ".celeriac")
    (saved / "n.checkpoint").write_bytes(early)

    assert "Restored n" in shell.run("restore", "n", "--checkpoints", saved.as_uri()).err
    shell.crawl(*args)
    assert titles(json_lines(output.read_text())) == sorted(f"N{n}" for n in range(60))
    assert list(saved.iterdir()) == []


def _read(path):
    """A checkpoint is missing for a moment between its two renames."""
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
