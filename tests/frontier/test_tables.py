"""Features' tables are written by the commit, once, and live and end with their crawl."""

import random

import pytest

from celeriac.crawler.frontier.batches import LeaseExpired
from celeriac.crawler.frontier.tables import Tables, Writes
from tests.frontier.rig import A, urls


def some_writes():
    writes = Writes()
    for value in (b"first", b"second", b"third"):
        writes.set("values", b"set", value)
        writes.claim("values", b"claimed", value)
        writes.increment("values", b"count", 2)
        writes.add("sets", b"key", value, most=2)
    writes.set("values", b"deleted", b"")
    writes.delete("values", b"deleted")
    return writes


def test_a_set_counts_and_lists_members_that_start_with_the_highest_byte(rig):
    job = rig.open(*urls(A, 1))
    tables, writes, members = Tables(rig.store, job.id, job.name), Writes(), [b"\xff" * n for n in (1, 8, 2)]
    for member in members:
        writes.add("sets", b"key", member, most=2)
    tables.write_now(writes)
    assert tables.members("sets", b"key") == members[:2]


def test_a_repeated_commit_writes_nothing_again(rig):
    job = rig.open(*urls(A, 2))
    flight, tables = job.lease(), Tables(rig.store, job.id, job.name)
    batch = flight.to_store()
    job.commit(batch, [flight.outcome()], writes=some_writes())
    with pytest.raises(LeaseExpired):
        job.commit(batch, [flight.outcome()], writes=some_writes())
    assert dict(tables.items("values")) == {b"set": b"third", b"claimed": b"first", b"count": b"6"}
    assert tables.members("sets", b"key") == [b"first", b"second"]


def test_the_first_claim_holds_and_a_repeat_of_it_gets_the_same_answer(rig):
    job = rig.open(f"{A}/")
    tables = Tables(rig.store, job.id, job.name)
    answers = [tables.claim_now("claims", {b"key": owner}) for owner in (b"one", b"other", b"one")]
    assert answers == [{b"key": b"one"}] * 3


def test_tables_expire_and_are_deleted_with_their_crawl(rig):
    job = rig.open(*urls(A, 2))
    tables = Tables(rig.store, job.id, job.name)
    tables.claim_now("early", {b"key": b"value"})
    job.stop()
    job.close()
    tables.claim_now("late", {b"key": b"value"})
    assert min(rig.redis.pttl(job.key(table)) for table in ("early", "late")) > 0
    job.delete()
    assert rig.redis.keys(f"*{job.id}*") == []


def test_packed_values_are_found_again_when_their_buckets_have_overflowed(rig):
    job, draw, writes = rig.open(f"{A}/"), random.Random(1), Writes()
    tables = Tables(rig.store, job.id, job.name)
    values = {draw.randbytes(8): [draw.randbytes(draw.randrange(80)) for _ in range(2)] for _ in range(500)}
    for turn in range(2):
        for key, some in values.items():
            writes.pack("packed", key, some[turn])
    tables.write_now(writes)
    assert tables.get_packed("packed", [*values, draw.randbytes(8)]) == values
    assert 16 < tables.size("packed") <= 16 + 256
