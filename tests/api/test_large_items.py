"""A batch whose small pages give large items is split, and each item is still stored once."""

import pytest

import celeriac
from celeriac.crawler.frontier import keys
from tests.support.sites import pages

FILLER = "x" * 1_500_000


def inflate(item, spider):
    return item | {"filler": FILLER}


class LargeFromHook(celeriac.Spider):
    def extract(self, response):
        yield {"url": response.url, "filler": FILLER}


class LargeFromPipeline(celeriac.Spider):
    pipelines = (inflate,)


@pytest.mark.parametrize("spider", [LargeFromHook, LargeFromPipeline])
def test_no_commit_is_much_larger_than_a_batch(crew, site, spider):
    web = site(pages(25, width=24))
    crawl = crew.crawl(web.url, spider=spider, domain_concurrency=1, log_budget="1MB")
    urls = [item["url"] for item in crawl.items() if item["filler"] == FILLER]
    assert len(urls) == len(set(urls)) == crawl.wait().pages == 25
    assert len([visit for visit in web.visits if visit.path != "/robots.txt"]) == 25
    record = crawl._redis.record(keys.CRAWL + crawl.id)
    assert 2 * len(FILLER) < record["largest_entry"] < 4 * len(FILLER)
    assert (record["parse_bytes"], record["store_bytes"]) == (0, 0)
