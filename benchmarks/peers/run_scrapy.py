"""run_scrapy.py usual|tuned|REDIS_URL OUTPUT SEED...: saves the URL and title of each page of the seeds' sites."""

import sys
from collections.abc import AsyncIterator, Iterator
from typing import Any
from urllib.parse import urljoin, urlsplit

from scrapy import Request, Spider
from scrapy.crawler import CrawlerProcess
from scrapy.http import HtmlResponse, Response
from scrapy.linkextractors import LinkExtractor

MODE, OUTPUT, *SEEDS = sys.argv[1:]
SITES = tuple(f"{parts.scheme}://{parts.netloc}/" for parts in map(urlsplit, SEEDS))


class Usual(Spider):
    """As Scrapy's tutorial would have it."""

    name = "pages"
    extractor = LinkExtractor()

    async def start(self) -> AsyncIterator[Request]:
        for url in SEEDS:
            yield Request(url)

    def links(self, response: HtmlResponse) -> list[str]:
        return [link.url for link in self.extractor.extract_links(response)]

    def parse(self, response: Response) -> Iterator[Any]:
        if isinstance(response, HtmlResponse):
            yield {"url": response.url, "title": response.xpath("//title/text()").get()}
            for url in self.links(response):
                if url.startswith(SITES):
                    yield Request(url)


class Tuned(Usual):
    """Reads links straight from lxml, resolves each once, and makes no Request for one that it has met."""

    custom_settings = {"COOKIES_ENABLED": False}
    met = set(SEEDS)

    def links(self, response: HtmlResponse) -> list[str]:
        written = response.selector.root.xpath("//a/@href", smart_strings=False)
        fresh = {urljoin(response.url, href) for href in {each.split("#", 1)[0] for each in written}} - self.met
        self.met.update(fresh)
        return list(fresh)


settings = {
    "CONCURRENT_REQUESTS": 32,
    "CONCURRENT_REQUESTS_PER_DOMAIN": 8,
    "FEEDS": {OUTPUT: {"format": "jsonlines"}},
    "HTTPPROXY_ENABLED": False,
    "LOG_LEVEL": "ERROR",
    "REMOTE_CONTROL_ENABLED": False,
    "ROBOTSTXT_OBEY": True,
    "TELNETCONSOLE_ENABLED": False,
}
if MODE.startswith("redis"):
    # Neither process can tell when the crawl is over, so each waits for more until it is ended.
    from scrapy import signals
    from scrapy.exceptions import DontCloseSpider
    from scrapy_redis.dupefilter import RFPDupeFilter
    from scrapy_redis.scheduler import Scheduler

    def stay() -> None:
        raise DontCloseSpider

    settings |= {
        "REDIS_URL": MODE,
        "SCHEDULER": Scheduler,
        "DUPEFILTER_CLASS": RFPDupeFilter,
        "SCHEDULER_PERSIST": True,
    }

process = CrawlerProcess(settings)
crawler = process.create_crawler(Usual if MODE == "usual" else Tuned)
if MODE.startswith("redis"):
    crawler.signals.connect(stay, signals.spider_idle)
process.crawl(crawler)
process.start()
