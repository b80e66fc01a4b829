"""Crawls and checkpoints of format 1.

The first release wrote the two checkpoints in `format_1/`, with its clock at `WRITTEN_AT`. In both, /0 is stored and /1
has failed. `finished` checked links. `live` is under `changed_only`, and has /2 waiting for `parse`, /3 in `store`,
/4 in flight and /5 queued.
"""

import io
from pathlib import Path

import msgpack
import pytest

from celeriac.crawler.checkpoints.dump import dump
from celeriac.crawler.checkpoints.file import read_rows, write_rows
from celeriac.crawler.checkpoints.load import load
from celeriac.crawler.common.zstd import zstd
from celeriac.crawler.control import catalogue
from celeriac.crawler.frontier import keys
from celeriac.crawler.frontier.batches import Batch
from celeriac.crawler.frontier.packing import unpack
from celeriac.crawler.reports.view import view_of
from tests.frontier.rig import LEASE, A, Job, urls

FOLDER = Path(__file__).with_name("format_1")
WRITTEN_AT = 4102444800000
TABLES = {"live": "changes", "finished": "referrers"}
UNFINISHED = urls(A, 6)[2:]


@pytest.fixture
def rig(rig):
    rig.store.clock = WRITTEN_AT + 5000  # when the hold under which they were written has ended
    return rig


def job_named(rig, name):
    return Job(rig, catalogue.find(rig.store, name))


def plant(rig, name):
    """Fills Redis as it was when the checkpoint was written, with none of today's code in between."""
    body = (FOLDER / f"{name}.checkpoint").read_bytes().partition(b"\n")[2][:-32]
    (crawl_id, packed), *rows = msgpack.Unpacker(io.BytesIO(zstd.decompress(body)))
    for command, key, values in rows:
        rig.redis.execute_command(command, key, *values)
    rig.redis.mset({keys.CRAWL + crawl_id: packed, keys.NAME + name: crawl_id})
    rig.redis.zadd(keys.CRAWLS, {crawl_id: 2**52})
    job = job_named(rig, name)
    if job.state == "running":
        rig.redis.zadd(keys.AGENDA, {crawl_id: WRITTEN_AT})
    for stage, batch in batches(job).items():
        rig.redis.zadd(keys.LEASES, {batch: WRITTEN_AT + LEASE * 1000})
        if stage != "fetch":
            rig.redis.set(keys.DATA + batch, "pages of format 1")
    return job


def batches(job):
    ids = [each.decode() for each in job.rig.redis.smembers(job.key("batches"))]
    return {unpack(job.rig.redis.hget(keys.BATCH + each, "record"))["stage"]: each for each in ids}


def work_through(job):
    """Plays a fleet whose earlier workers have gone, and returns the URLs that it stores."""
    for message in job.rig.after(LEASE + 1)["messages"]:
        if message["stage"] != "fetch":
            assert Batch.take(job.store, message["batch"], message["stage"]) is None
    job.rig.after(3)
    return sorted(job.drain())


@pytest.mark.parametrize("name", TABLES)
def test_reports_read_an_older_crawl_and_leave_its_format(rig, name):
    job = plant(rig, name)

    assert [crawl.name for crawl in catalogue.all_crawls(rig.store)] == [name]
    assert (job.status().pages, len(job.domains())) == (1, 1)
    assert list(job.items(follow=False)) == [{"url": f"{A}/0"}]
    assert job.explain(f"{A}/1").outcome == "failed"
    [failure] = job.failures()
    assert (failure.url, failure.referrers) == (f"{A}/1", [f"{A}/0"] if name == "finished" else None)
    assert job.record["format"] == 1


def test_reports_read_the_robots_txt_that_older_workers_keep_for_the_fleet(rig):
    job = plant(rig, "live")
    rig.redis.set(keys.FORMAT_1_ROBOTS + A, "User-agent: *\nDisallow: /private")
    assert not view_of(rig.store, job.id)[0].robots.rules(A).allows(f"{A}/private")


def test_steering_leaves_a_crawl_to_its_older_workers(rig):
    job = plant(rig, "live")
    job.pause()
    job.resume()
    job.add(f"{A}/more")
    assert job.retry() == 1
    assert rig.start(name="live", delay=2).id == job.id
    list(dump(rig.store, job.crawl))
    assert unpack(rig.store.run("demand"))
    job.stop()
    assert (job.record["format"], job.record["terms"]["delay"], job.record["terms"]["changed_only"]) == (1, 2000, True)
    assert len(rig.redis.keys(keys.DATA + "*")) == 2


def test_an_older_crawl_that_is_stopped_with_no_workers_still_waits_to_be_closed(rig):
    job = plant(rig, "live")
    rig.dismiss()
    job.stop()
    assert list(batches(job)) == ["close"]


@pytest.mark.parametrize("name", TABLES)
def test_deleting_an_older_crawl_leaves_no_key(rig, name):
    plant(rig, name).delete()
    assert [key for prefix in (keys.CRAWL, keys.BATCH, keys.DATA) for key in rig.redis.keys(prefix + "*")] == []


def test_a_retry_keeps_an_older_crawls_table_until_the_crawl_ends_again(rig):
    job = plant(rig, "finished")
    rig.redis.pexpireat(job.key("referrers"), job.record["expires"])
    assert job.retry() == 1
    assert rig.redis.ttl(job.key("referrers")) == -1
    assert job.drain() == [f"{A}/1"]
    job.close()
    assert rig.redis.pexpiretime(job.key("referrers")) == job.record["expires"]


@pytest.mark.parametrize(
    "meet",
    [
        pytest.param(lambda job: job.rig.dispatch(), id="dispatch"),
        pytest.param(lambda job: job.lease(), id="lease"),
        pytest.param(lambda job: Batch.take(job.store, batches(job)["parse"], "parse"), id="hold"),
    ],
)
def test_a_worker_migrates_the_crawl_that_it_meets_and_loses_no_page(rig, meet):
    job = plant(rig, "live")
    meet(job)
    record = job.record
    assert (record["format"], record["tables"]) == (keys.FORMAT, {"changes": True})
    assert (record["terms"]["closes"], "changed_only" in record["terms"]) == (True, False)
    assert rig.redis.keys(keys.DATA + "*") == []
    assert work_through(job) == UNFINISHED
    job.close()
    assert job.state == ("stopped", "finished")


def test_pages_that_are_fetched_after_the_migration_are_kept(rig):
    flight = plant(rig, "live").lease().land()
    rig.dispatch()
    assert flight.hold("parse") is not None


def test_a_crawl_is_not_migrated_while_a_checkpoint_reads_it(rig):
    job = plant(rig, "live")
    rows = dump(rig.store, job.crawl)
    next(rows)
    rig.dispatch()
    assert job.record["format"] == 1
    rows.close()
    rig.after(1)
    assert job.record["format"] == keys.FORMAT


@pytest.mark.parametrize("writer", ["the release", "this version, before migrating", "this version, after migrating"])
def test_a_checkpoint_of_an_older_crawl_restores_whole(rig, writer):
    saved = io.BytesIO((FOLDER / "live.checkpoint").read_bytes())
    if writer != "the release":
        job, saved = plant(rig, "live"), io.BytesIO()
        if writer.endswith("after migrating"):
            rig.dispatch()
        write_rows(saved, dump(rig.store, job.crawl))
        rig.redis.flushall()
        rig.staff()
    load(rig.store, "live", lambda: read_rows(saved, "live"))
    job = job_named(rig, "live")
    assert job.record["format"] == (keys.FORMAT if writer.endswith("after migrating") else 1)
    assert (rig.redis.hlen(job.key("changes")), rig.redis.ttl(job.key("changes"))) == (1, -1)
    assert work_through(job) == UNFINISHED
