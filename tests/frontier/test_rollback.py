"""Redis loses its last writes, as in a failover, and the same pages then come in another order."""

import json

import pytest

from celeriac.crawler.control.exporter import Exporter
from celeriac.crawler.frontier.batches import FetchBatch
from celeriac.crawler.frontier.leases import Report, Ticket
from tests.frontier.rig import A, fetched, urls


class Story:
    """Stores item 0, then 1 and 2, which `lose` takes back, and then those in the given order."""

    def __init__(self, rig):
        self.redis, self.job = rig.redis, rig.open(*urls(A, 4))
        self.store(0)

    def store(self, *numbers):
        for n in numbers:
            self.job.lease().store(items=[{"n": n}])

    def replicate(self):
        self.saved = {key: self.redis.dump(key) for key in self.redis.scan_iter()}

    def lose(self):
        self.redis.flushall()
        for key, value in self.saved.items():
            self.redis.restore(key, 0, value)
        self.job.rig.wait(3)


@pytest.mark.parametrize("again", [(2, 1, 3), (3, 2, 1)])
def test_a_program_gets_each_item_once(rig, again):
    story = Story(rig)
    items = story.job.items()
    read = [next(items)]
    story.replicate()
    story.store(1, 2)
    read += [next(items), next(items)]
    story.lose()
    story.store(*again)
    story.job.close()
    assert [item["n"] for item in (*read, *items)] == [0, 1, 2, 3]


@pytest.mark.parametrize("again", [(2,), (2, 1), (3, 2, 1)])
def test_a_file_is_cut_back_to_what_the_log_has(rig, tmp_path, again):
    story, path = Story(rig), tmp_path / "out.jsonl"
    exporter = Exporter(rig.store, story.job.id, str(path), tmp_path / "spool", resume=True)
    story.replicate()
    story.store(1, 2)
    steps = iter([lambda: (story.lose(), story.store(*again))])

    class Failover:
        """It comes while the first items are being written."""

        def __enter__(self):
            next(steps, lambda: None)()

        def __exit__(self, *_):
            pass

    exporter.run(follow=False, around_write=Failover)
    assert [json.loads(line)["n"] for line in path.read_text().splitlines()] == [0, *again]


@pytest.mark.parametrize("goes_on", [True, False])
def test_a_fetch_batch_that_has_lost_a_lease_gives_its_urls_back(rig, goes_on):
    story = Story(rig)
    batch = FetchBatch(rig.store, Ticket(story.job.id, "", "0"), pinned=False)
    first = batch.lease(Report())
    story.replicate()
    report = Report(serial=batch.lease(Report(serial=first.serial, health="up")).serial, health="up")
    story.lose()
    assert not (goes_on and batch.lease(report))
    assert batch.hand_on(fetched(1, 2), report) is None
    assert story.job.drain() == urls(A, 4)[1:]
