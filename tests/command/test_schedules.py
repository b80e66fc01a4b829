"""Most of these tests play beat's part themselves, and move a due time instead of waiting for it."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import celery
import pytest

import celeriac
from celeriac.crawler.common.clock import timestamp
from celeriac.crawler.control import timetable
from celeriac.crawler.control.timetable import start_due_crawls
from celeriac.crawler.frontier import keys
from celeriac.crawler.frontier.client import RedisClient
from tests.command.support import LOOPBACK, Held
from tests.support.fleets import PATIENCE, until
from tests.support.sites import Answer, html, in_turn, moved, pages


@pytest.fixture
def redis(shared):
    with closing(RedisClient(shared.redis.url)) as made:
        yield made
        for schedule in shared.client.schedules():
            shared.client.unschedule(schedule.name)
        assert not made.call("EXISTS", keys.SCHEDULES, keys.TIMETABLE)


def make_due(redis, name):
    last = redis.record(keys.CRAWL + redis.call("GET", keys.NAME + name).decode())
    until(lambda: redis.now() > last["started"])
    redis.call("ZADD", keys.TIMETABLE, redis.now(), name)


def crawls_of(shared, name):
    return [crawl for crawl in shared.client.list() if crawl.name == name]


def test_beat_starts_what_the_command_has_scheduled(command, shared, redis, site, name):
    web = site(pages(3))
    redis.call("DEL", keys.BEAT_SEEN)
    assert "no beat is running" in command.crawl(web.url, "--name", name, "--schedule", "1s", "--max-pages", 2).err
    command.crawl(web.url, "--name", "yearly", "--schedule", "30 3 1 1 *", "--timezone", "Europe/Berlin")
    assert not crawls_of(shared, name)
    beat = shared.shell.start("beat")
    try:
        until(lambda: len(crawls_of(shared, name)) >= 2)
        own, yearly = command.ask("schedules")
        assert "no beat" not in command("schedules").err
        command("unschedule", name)
    finally:
        beat.kill()
    assert own["last_crawl"] in [crawl.id for crawl in crawls_of(shared, name)]
    assert {crawl.wait(PATIENCE).pages for crawl in crawls_of(shared, name)} == {2}
    assert (yearly["next_at"][4:], yearly["last_crawl"]) == ("-01-01T02:30:00.000Z", None)
    assert "did you mean 'yearly'" in command("unschedule", "yerly", status=2).err
    assert "still scheduled" in command("delete", "yearly").err
    assert not redis.call("EXISTS", keys.SCHEDULE + name)


def test_many_beats_start_one_crawl_however_long_it_was_due(shared, redis, site, name):
    saved = shared.crawl(celeriac.Request(site(pages(2)).url), name=name, schedule="1h", tenant="acme")
    assert shared.client.schedules() == [saved]
    redis.call("ZADD", keys.TIMETABLE, redis.now() - 100 * 3_600_000, name)
    with ThreadPoolExecutor(8) as beats:
        list(beats.map(start_due_crawls, [redis] * 24))
    [crawl] = crawls_of(shared, name)
    assert (crawl.wait(PATIENCE).pages, crawl.status().tenant) == (2, "acme")
    [schedule] = shared.client.schedules()
    assert (schedule.last_crawl, schedule.problem) == (crawl.id, None)
    assert schedule.next_at > timestamp(redis.now() + 1_800_000)


def test_a_beat_that_dies_just_after_the_start_causes_no_second_crawl(shared, redis, site, name, monkeypatch):
    shared.crawl(site(pages(1)).url, name=name, schedule="1h")

    def die(*_, **__):
        raise SystemExit

    with monkeypatch.context() as patch:
        patch.setattr(timetable, "log", die)
        with pytest.raises(SystemExit):
            start_due_crawls(redis)
    shared.client.get(name).wait(PATIENCE)
    start_due_crawls(redis)
    assert len(crawls_of(shared, name)) == 1
    assert shared.client.schedules()[0].next_at > timestamp(redis.now())


def test_a_live_crawl_is_left_alone_and_a_stopped_one_is_not_resumed(shared, redis, site, name):
    web = site({"/": (held := Held(html("Home")))})
    shared.crawl(web.url, name=name, schedule="1h")
    start_due_crawls(redis)
    held.wait()
    make_due(redis, name)
    start_due_crawls(redis)
    [first] = crawls_of(shared, name)
    assert "still running" in shared.client.schedules()[0].problem
    first.stop()
    held.let_go()
    first.wait(PATIENCE)
    make_due(redis, name)
    start_due_crawls(redis)
    assert len(crawls_of(shared, name)) == 2
    assert shared.client.schedules()[0].problem is None
    assert shared.client.get(name).wait(PATIENCE).reason == "finished"


def test_saving_again_changes_the_options_and_keeps_the_time(shared, redis, site, name):
    old, new = site(pages(1)), site(pages(2))
    shared.crawl(old.url, name=name, schedule="1h")
    start_due_crawls(redis)
    shared.client.get(name).wait(PATIENCE)
    [before] = shared.client.schedules()
    assert shared.crawl(new.url, name=name, schedule="1h") == before
    assert shared.crawl(new.url, name=name, schedule="2h").next_at < before.next_at
    start_due_crawls(redis)
    assert (shared.client.get(name).wait(PATIENCE).pages, len(old.paths)) == (2, 1)


def test_a_scheduled_crawl_has_the_files_and_folders_that_the_command_was_given(command, shared, redis, site, name):
    web = site({"/": html("Home", "/a.zip"), "/a.zip": Answer(b"PK", kind="application/zip")})
    receiver = site({"/": Answer()})
    (jar := Path("cookies.txt")).write_text(f"{web.host}\tFALSE\t/\tFALSE\t0\tsid\tabc\n")
    flags = "--cookies", jar, "--files", "files", "--download", "zip$", "--cache", "cache", "--webhook", receiver.url
    assert "see no change" in command.crawl(web.url, "--name", name, "--schedule", "1h", *flags, *LOOPBACK).err
    jar.unlink()
    for count in (1, 2):
        start_due_crawls(redis)
        assert len(shared.finish(shared.client.get(name))) == 2
        until(lambda count=count: len(receiver.visits) == count)
        make_due(redis, name)
    assert [path.read_bytes() for path in Path("files").rglob("*.zip")] == [b"PK"]
    assert (web.paths.count("/"), {visit.headers["Cookie"] for visit in web.visits}) == (1, {"sid=abc"})
    assert [json.loads(visit.body)["data"]["reason"] for visit in receiver.visits] == ["finished"] * 2


def test_each_scheduled_crawl_logs_in_and_a_refusal_reaches_the_webhook(shared, redis, site, name):
    form = html("Log in", extra='<form method="post"><input name="user"><input type="password" name="pw"></form>')
    answers = in_turn(moved("/", headers={"Set-Cookie": "sid=abc"}), form)
    web, receiver = site(), site({"/": Answer()})
    web.routes["/login"] = lambda visit: answers(visit) if visit.method == "POST" else form
    web.routes["/"] = lambda visit: html("Home", extra="<p id=me>") if visit.headers["Cookie"] else moved("/login")
    login = {"url": web.url + "login", "fields": {"user": "reader", "pw": "hunter2"}, "logged_in": "#me"}
    shared.crawl(web.url, name=name, schedule="1h", login=login, webhook=receiver.url)
    for count in (1, 2):
        start_due_crawls(redis)
        until(lambda count=count: len(receiver.visits) == count)
        make_due(redis, name)
    statuses = [json.loads(visit.body)["data"] for visit in receiver.visits]
    assert [(status["reason"], status["pages"]) for status in statuses] == [("finished", 1), ("error", 0)]
    assert "hunter2" not in str(statuses)
    assert not any(visit.headers["Cookie"] for visit in receiver.visits)


def test_each_crawls_on_finish_has_its_own_task_id(shared, redis, site, name):
    with celery.Celery(broker=shared.shell.env.get("CELERIAC_BROKER_URL", redis.url), set_as_current=False) as app:
        shared.crawl(site(pages(1)).url, name=name, schedule="1h", on_finish=app.signature("report", queue=name))
        for _ in range(2):
            start_due_crawls(redis)
            shared.client.get(name).wait(PATIENCE)
            make_due(redis, name)
        with app.connection() as broker:
            assert len({broker.default_channel.basic_get(name, no_ack=True).headers["id"] for _ in range(2)}) == 2


def test_a_schedule_that_cannot_start_says_why_and_holds_up_no_other(shared, redis, site, name):
    for each in ("a-broken", name):
        shared.crawl(site(pages(1)).url, name=each, schedule="1h")
    redis.call("LSET", keys.SCHEDULE + "a-broken", 0, '{"given": {"scope": "planet"}}')
    start_due_crawls(redis)
    broken, sound = shared.client.schedules()
    assert "scope: must be" in broken.problem
    assert shared.client.get(sound.last_crawl).wait(PATIENCE).pages == 1


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ((), "needs --name"),
        (("--name", "x", "-o", "x.jsonl"), "nobody is there to write a file"),
        (("--name", "x", "--fail-on", "any"), "--fail-on needs the crawl's end"),
        (("--name", "x", "--restart"), "--restart does not go with"),
        (("--name", "x", "--data-dir", "data"), "needs a shared fleet"),
        (("--name", "x", "--download", "pdf$"), "--download does nothing without --files"),
        (("--name", "x", "--wait-for", "h1"), "needs a browser"),
        (("--name", "x", "--timezone", "UTC"), "--timezone: it needs"),
    ],
)
def test_the_command_refuses_what_a_schedule_cannot_do(command, site, flags, said):
    assert said in command.crawl(site().url, "--schedule", "1h", *flags, status=2).err
    assert not command.ask("schedules")


def test_so_does_the_client(shared, site):
    url = site().url
    for seeds, options, said in [
        (url, {}, "known by its name"),
        ((), {"name": "x"}, "nothing to crawl"),
        (url, {"name": "x", "schedule": "1M"}, "minutes or months"),
        (url, {"name": "x", "if_exists": "restart"}, "if_exists"),
    ]:
        with pytest.raises(celeriac.BadInput, match=said):
            shared.crawl(seeds, **{"schedule": "1h"} | options)
