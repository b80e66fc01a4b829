import json

import pytest

from tests.support.fleets import until
from tests.support.sites import Answer, in_turn


@pytest.mark.long
def test_two_beats_start_each_crawl_once_and_its_webhook_counts_every_shard(cluster, linked, site):
    (sites, urls), receiver = linked(12, 2), site({"/": in_turn(Answer(status=503), Answer())})
    cluster.crawl(sites[0].url, name="spread", schedule="1s", scope="any", webhook=receiver.url)
    for _ in range(2):
        cluster.shell.start("beat")
    until(lambda: len(cluster.client.list()) >= 3, "three crawls")
    cluster.client.unschedule("spread")
    until(lambda: {crawl.status().state for crawl in cluster.client.list()} == {"stopped"})
    until(lambda: not cluster.redis.keys("*webhook*"), "the webhooks to arrive")
    statuses = [json.loads(visit.body)["data"] for visit in receiver.visits if visit.status == 200]
    assert sorted(status["id"] for status in statuses) == sorted(crawl.id for crawl in cluster.client.list())
    assert {(status["reason"], status["pages"]) for status in statuses} == {("finished", len(urls))}
    assert sum(len(web.visits) for web in sites) == len(urls) * len(statuses)
    assert not cluster.redis.keys("*schedule:*")
