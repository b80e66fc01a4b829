"""run_crawlee.py OUTPUT SEED...: saves the URL and title of each page of the seeds' sites."""

import asyncio
import json
import logging
import sys
from pathlib import Path

from crawlee import ConcurrencySettings
from crawlee.crawlers import ParselCrawler, ParselCrawlingContext
from crawlee.storage_clients import MemoryStorageClient

OUTPUT, *SEEDS = sys.argv[1:]
records = []


async def visit(context: ParselCrawlingContext) -> None:
    if "html" in context.http_response.headers.get("content-type", ""):
        records.append({"url": context.request.url, "title": context.selector.xpath("//title/text()").get()})
        await context.enqueue_links(strategy="same-origin")


async def crawl() -> None:
    # Its default storage writes a file for each request, and its default concurrency takes a while to climb.
    await ParselCrawler(
        request_handler=visit,
        storage_client=MemoryStorageClient(),
        concurrency_settings=ConcurrencySettings(min_concurrency=24, desired_concurrency=24),
        max_request_retries=0,
        respect_robots_txt_file=True,
    ).run(SEEDS)


logging.disable(logging.ERROR)
asyncio.run(crawl())
Path(OUTPUT).write_text("".join(json.dumps(record) + "\n" for record in records))
