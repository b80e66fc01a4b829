"""run_scrapy.py usual|tuned|fields|markdown|REDIS_URL OUTPUT SEED...: saves an item for each page of the sites."""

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

    def item(self, response: HtmlResponse) -> dict[str, Any]:
        return {"url": response.url, "title": response.xpath("//title/text()").get()}

    def parse(self, response: Response) -> Iterator[Any]:
        if isinstance(response, HtmlResponse):
            yield self.item(response)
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


class Fields(Tuned):
    def item(self, response: HtmlResponse) -> dict[str, Any]:
        return {
            "url": response.url,
            "title": response.css("title::text").get(),
            "heading": response.css("h1::text").get(),
            "sections": response.css("h2::text").getall(),
            "first": response.css("p::text").get(),
            "code": response.css("pre::text").get(),
        }


class Markdown(Tuned):
    def item(self, response: HtmlResponse) -> dict[str, Any]:
        import trafilatura

        return super().item(response) | {"markdown": trafilatura.extract(response.text, output_format="markdown")}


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
crawler = process.create_crawler({"usual": Usual, "fields": Fields, "markdown": Markdown}.get(MODE, Tuned))
if MODE.startswith("redis"):
    crawler.signals.connect(stay, signals.spider_idle)
process.crawl(crawler)
process.start()
