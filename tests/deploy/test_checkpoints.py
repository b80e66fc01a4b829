"""The files, and what happens when they or Redis are not as they should be. No worker runs."""

import logging
import os
import random
import threading
from contextlib import closing

import fsspec
import pytest

import celeriac
from celeriac.crawler.checkpoints import dump, file
from celeriac.crawler.checkpoints.folder import Checkpoints
from celeriac.crawler.checkpoints.load import load
from celeriac.crawler.checkpoints.lock import locked
from celeriac.crawler.frontier import keys
from celeriac.crawler.frontier.client import RedisClient
from celeriac.crawler.frontier.packing import pack, unpack
from celeriac.settings.errors import BadInput, NotFound, Unavailable
from tests.support.fleets import Redis, until
from tests.support.sites import html

SEED = "http://127.0.0.1:1/"


@pytest.fixture
def store(fleet):
    with closing(RedisClient(fleet.redis.url)) as made:
        yield made


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "saved"


@pytest.fixture
def checkpoints(folder):
    return Checkpoints(str(folder))


@pytest.fixture
def crawl(fleet):
    return fleet.crawl(SEED, name="shop")


@pytest.fixture
def lost(fleet, store, checkpoints, crawl, folder):
    """The last of two checkpoints, whose Redis has been emptied. Only that one has a second seed."""
    checkpoints.save(store, crawl)
    crawl.add(SEED + "more")
    checkpoints.save(store, crawl)
    fleet.redis.client.flushall()
    return folder / "shop.checkpoint"


def inbox_length(fleet, crawl):
    return fleet.redis.client.llen(keys.part(crawl.id, "inbox"))


def contents(redis, crawl_id):
    read = {
        b"hash": redis.hgetall,
        b"zset": lambda key: redis.zrange(key, 0, -1, withscores=True),
        b"list": lambda key: redis.lrange(key, 0, -1),
        b"string": redis.get,
        b"stream": redis.xrange,
        b"none": lambda key: None,
    }
    parts = {keys.part(crawl_id, part) for part in ("seen", "queue", "later", "inbox", "bloom", "log", "state")}
    return {key: read[redis.type(key)](key) for key in parts}


def test_keys_of_every_kind_come_back_whole_through_commands_of_bounded_size(fleet, store, checkpoints, crawl):
    redis, chance = fleet.redis.client, random.Random(1)
    redis.hset(keys.part(crawl.id, "seen"), mapping={n: chance.randbytes(80) for n in range(5000)})
    redis.zadd(keys.part(crawl.id, "queue"), {chance.randbytes(100_000): 0 for _ in range(60)})
    redis.zadd(keys.part(crawl.id, "later"), {chance.randbytes(9): 1.8e12 + n / 2 for n in range(5000)})
    redis.set(keys.part(crawl.id, "bloom"), chance.randbytes(3_500_000))
    for n in range(1, 40):
        redis.xadd(keys.part(crawl.id, "log"), {"items": chance.randbytes(n), "exchanges": ""}, f"{n}-{n}")
    before = contents(redis, crawl.id)

    rows = list(dump.dump(store, crawl))[1:]
    assert max(len(values) for *_, values in rows) <= 1100
    assert max(sum(len(each) for each in values if isinstance(each, bytes)) for *_, values in rows) <= 1 << 20
    checkpoints.save(store, crawl)
    redis.flushall()
    checkpoints.restore(store, "shop", previous=False)
    assert contents(redis, crawl.id) == before
    assert {redis.ttl(key) for key in redis.keys(f"{keys.CRAWL}*")} == {-1}


def test_a_file_that_is_damaged_or_cut_anywhere_is_refused_and_changes_nothing(fleet, lost, folder):
    whole = lost.read_bytes()
    places = [*range(30), *random.Random(2).sample(range(len(whole)), 30), len(whole) - 1]
    flipped = [whole[:at] + bytes([whole[at] ^ 64]) + whole[at + 1 :] for at in places]
    for damaged in (*(whole[:at] for at in places), *flipped, whole + b"\n"):
        lost.write_bytes(damaged)
        with pytest.raises(BadInput, match=r"shop\.checkpoint in .* is damaged or cut off; --previous restores"):
            fleet.client.restore("shop", folder)
    assert fleet.redis.client.keys() == []
    assert inbox_length(fleet, fleet.client.restore("shop", folder, previous=True)) == 1


def test_the_command_refuses_a_newer_format_in_one_line(fleet, shell, lost, folder):
    lost.write_bytes(lost.read_bytes().replace(b"checkpoint %d\n" % file.FORMAT, b"checkpoint 99\n"))
    (line,) = shell.run("restore", "shop", "--checkpoints", folder, status=2).err.splitlines()
    assert "written by a newer celeriac (format 99)" in line
    assert fleet.redis.client.keys() == []
    assert shell.ask("restore", "shop", "--checkpoints", folder, "--previous")[0]["state"] == "running"


def rewrite(path, change):
    with path.open("rb") as source:
        rows = change(list(file.read_rows(source, "")))
    with path.open("wb") as out:
        file.write_rows(out, rows)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: [(rows[0][0], pack(unpack(rows[0][1]) | {"format": keys.FORMAT + 1})), *rows[1:]], "newer"),
        (lambda rows: [*rows, ("HSET", "host:key", ["a", "b"])], "no part of a crawl"),
        (lambda rows: [*rows, ("PERSIST", rows[1][1], [])], "no part of a crawl"),
    ],
)
def test_a_sound_file_with_the_wrong_rows_leaves_nothing_behind(fleet, lost, folder, change, message):
    rewrite(lost, change)
    with pytest.raises(BadInput, match=message):
        fleet.client.restore("shop", folder)
    assert fleet.redis.client.keys() == []


def test_a_missing_or_misnamed_checkpoint_is_named(fleet, lost, folder):
    for place in (folder, folder / "nowhere"):
        with pytest.raises(NotFound, match="has no checkpoint of 'blog'"):
            fleet.client.restore("blog", place)
    lost.rename(folder / "blog.checkpoint")
    with pytest.raises(BadInput, match="is of the crawl 'shop'"):
        fleet.client.restore("blog", folder)


def test_the_previous_one_stands_in_when_beat_died_between_its_renames(fleet, lost, folder):
    lost.rename(folder / "shop.checkpoint.partial")
    assert inbox_length(fleet, fleet.client.restore("shop", folder)) == 1


def test_a_crawl_that_redis_still_has_is_not_overwritten(fleet, lost, folder):
    newer = fleet.crawl(SEED, name="shop")
    with pytest.raises(BadInput, match="still has the crawl shop"):
        fleet.client.restore("shop", folder)
    assert [each.id for each in fleet.client.list()] == [newer.id]


def test_a_restore_that_was_killed_leaves_nothing_in_the_next(fleet, lost, crawl, folder):
    fleet.redis.client.hset(keys.part(crawl.id, "failures"), "left", "over")
    assert fleet.client.restore("shop", folder).failures() == []


def test_a_restore_that_fills_redis_takes_its_keys_away_again(fleet, store, checkpoints, crawl):
    redis = fleet.redis.client
    redis.hset(keys.part(crawl.id, "state"), mapping={n: os.urandom(100_000) for n in range(100)})
    checkpoints.save(store, crawl)
    redis.flushall()
    redis.config_set("maxmemory", redis.info("memory")["used_memory"] + 5_000_000)
    with pytest.raises(Unavailable, match="is full"):
        checkpoints.restore(store, "shop", previous=False)
    assert redis.keys() == []


def test_a_restore_notices_that_redis_restarted_under_it(fleet, store, lost):
    def restarting(rows):
        for n, row in enumerate(rows):
            if n == 3:
                fleet.redis.stop()
                fleet.redis.start()
            yield row

    with lost.open("rb") as source, pytest.raises(Unavailable):
        load(store, "shop", lambda: restarting(file.read_rows(source, "")))
    assert fleet.client.list() == []


def test_of_two_restores_at_once_one_succeeds(fleet, lost, crawl, folder):
    outcomes = []

    def restore():
        try:
            outcomes.append(fleet.client.restore("shop", folder).name)
        except BadInput:
            outcomes.append("refused")

    threads = [threading.Thread(target=restore) for _ in range(2)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert sorted(outcomes) == ["refused", "shop"]
    assert inbox_length(fleet, crawl) == 2


def test_a_hold_that_is_not_renewed_lapses_and_spoils_its_checkpoint(store, crawl, monkeypatch):
    monkeypatch.setattr(dump, "_HOLD_MS", 300)
    rows = dump.dump(store, crawl)
    next(rows)
    crawl.pause()  # waits for the hold
    with pytest.raises(Unavailable, match="could not be held still"):
        list(rows)


def test_a_failed_save_keeps_both_checkpoints_and_lets_the_crawl_go(store, checkpoints, crawl, folder, caplog):
    checkpoints.save(store, crawl)
    checkpoints.save(store, crawl)
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    (folder / "shop.checkpoint.partial").mkdir()
    checkpoints.keep_up(store)
    assert [record.action for record in caplog.records if record.levelno == logging.ERROR] == ["checkpoint-failed"]
    assert {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()} == before
    assert "hold" not in store.crawl_record(crawl.id)


def test_a_crawl_is_saved_once_for_each_change_whichever_beat_ticks(store, crawl, folder, caplog):
    caplog.set_level(logging.INFO, "celeriac")

    def saves():
        caplog.clear()
        for _ in range(2):
            Checkpoints(str(folder)).keep_up(store)
        return [record.action for record in caplog.records].count("checkpoint-saved")

    assert (saves(), saves()) == (1, 0)
    assert crawl.status().checkpoint_at
    crawl.pause()
    assert saves() == 1
    crawl.add(SEED + "more")
    assert saves() == 1
    (folder / "shop.checkpoint").unlink()
    with locked(store, "shop"):
        assert saves() == 0
    assert saves() == 1
    assert {path.stat().st_mode & 0o777 for path in folder.iterdir()} == {0o600}


@pytest.mark.parametrize("name", ["../up/and out", "*[a]?", "é" * 200])
@pytest.mark.parametrize("scheme", ["file", "memory"])
def test_any_name_goes_to_any_file_system_and_back(fleet, store, folder, name, scheme):
    url = f"{scheme}://{folder}"
    checkpoints, files = Checkpoints(url), fsspec.filesystem(scheme)
    checkpoints.prepare()
    crawl = fleet.crawl(SEED, name=name)
    for n in range(3):
        crawl.add(f"{SEED}{n}")
        checkpoints.keep_up(store)
    assert len(files.ls(str(folder))) == 2
    crawl.delete(keep_checkpoints=True)
    checkpoints.keep_up(store)
    assert inbox_length(fleet, fleet.client.restore(name, url)) == 4
    checkpoints.remove(name)
    assert files.ls(str(folder)) == []


def files_in(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("knows_its_folder", [True, False])
def test_beat_removes_a_deleted_crawls_checkpoints(fleet, store, checkpoints, crawl, folder, knows_its_folder):
    for each in (crawl, crawl, fleet.crawl(SEED, name="other")):
        checkpoints.save(store, each)
    if not knows_its_folder:
        fleet.redis.client.hdel(keys.part(crawl.id, "spec"), "checkpoints")
    crawl.delete()
    assert fleet.redis.client.ttl(keys.DELETED) > 0
    with locked(store, "shop"):
        checkpoints.keep_up(store)
    Checkpoints(str(folder)).keep_up(store)
    assert [name for name in files_in(folder) if "previous" not in name] == ["other.checkpoint"]
    assert not (folder / "shop.checkpoint.previous").exists()
    assert not fleet.redis.client.exists(keys.DELETED)


def test_a_lost_crawls_checkpoint_outlasts_beat_and_the_deletion_of_its_name(fleet, store, checkpoints, lost, crawl):
    crawl.delete()
    checkpoints.keep_up(store)
    assert len(files_in(lost.parent)) == 2
    checkpoints.save(store, fleet.crawl(SEED, name="shop"))
    fleet.shell.run("delete", "shop")
    checkpoints.keep_up(store)
    assert files_in(lost.parent) == ["shop.checkpoint.previous"]
    assert fleet.client.restore("shop", lost.parent).id == crawl.id


def test_a_crawl_that_is_restored_before_beat_ticks_keeps_its_checkpoint(fleet, store, checkpoints, crawl, folder):
    checkpoints.save(store, crawl)
    crawl.delete()
    fleet.client.restore("shop", folder)
    fleet.shell.run("delete", "shop", "--keep-checkpoints")
    checkpoints.keep_up(store)
    assert files_in(folder) == ["shop.checkpoint"]


@pytest.mark.parametrize("by", ["the command", "a program"])
def test_a_private_fleets_checkpoints_go_with_their_crawl(lost, shell, folder, by):
    shell.run("restore", "shop", "--checkpoints", folder.name, "--data-dir", "data")
    if by == "the command":
        shell.run("delete", "shop", "--data-dir", "data")
    else:
        program = "import celeriac\nwith celeriac.local('data', concurrency=1) as own: own.get('shop').delete()"
        shell.run("-c", program, command="python")
    assert files_in(folder) == []


def test_a_place_that_cannot_be_used_is_refused_without_its_password(tmp_path):
    (tmp_path / "file").touch()
    for place in (str(tmp_path / "file" / "below"), "nosuch://me:sesame@127.0.0.1/saved"):
        with pytest.raises(BadInput, match=r"cannot use .* for checkpoints") as caught:
            Checkpoints(place).prepare()
        assert "sesame" not in str(caught.value)


def test_a_redis_that_evicts_is_refused(lost, folder):
    with Redis(maxmemory_policy="allkeys-lru") as server, celeriac.connect(server.url) as client:
        with pytest.raises(celeriac.Error, match="noeviction"):
            client.restore("shop", folder)
        assert server.client.keys() == []


def test_two_beats_tick_as_one_and_remove_the_checkpoints_of_a_finished_crawl(site, fleet, shell, folder):
    fleet.worker()
    beats = [shell.start("beat", "--checkpoints", folder, "--checkpoint-interval", 0.2) for _ in range(2)]
    until(lambda: all("ready" in beat.log for beat in beats), "both beats")

    def saves(name):
        return sum(beat.log.count(f"action=checkpoint-saved crawl={name} ") for beat in beats)

    still = fleet.crawl(name="still", spider="unknown")
    until(lambda: saves("still"))
    may_answer = threading.Event()
    web = site({"/": lambda visit: may_answer.wait() and html("home")})
    moving = fleet.crawl(web.url, name="moving")
    until(lambda: saves("moving"))
    may_answer.set()
    fleet.finish(moving)
    until(lambda: [path.name for path in folder.iterdir()] == ["still.checkpoint"], "the removal")
    assert (saves("still"), still.status().state) == (1, "running")
    failures = [line for beat in beats for line in beat.log.splitlines() if "checkpoint-failed" in line]
    assert [line for line in failures if "held still" not in line] == []  # that one a busy machine can cause
