"""The parse task: takes a batch's fetched pages through the spider, and leaves the results for the store stage."""

from collections import Counter

import msgpack

from ...features.points import BatchOutput, Page
from ...frontier.batches import Batch
from ...frontier.payloads import Fetched, Parsed, size_of
from ...reports.status import latency_bucket
from ...spiders.discovery import MissingCode
from ..context import CrawlContext
from ..links import LinkCollector
from ..outcomes import WORKER_LOST
from .page import parse_page


def parse_batch(context: CrawlContext, batch: Batch) -> None:
    output, parsed = BatchOutput(), Parsed()
    links = LinkCollector(context, output)
    pages = []
    for index, fetched in enumerate(batch.load_fetched()):
        if batch.is_deadly(index):
            fetched.end("failed", "worker-lost", WORKER_LOST)
            fetched.packed_body = None
        pages.append(page := Page(fetched, links, output))
        if page.follows_links and (callback := page.entry.request.callback) and not hasattr(context.spider, callback):
            raise MissingCode(f"callback {callback!r}")
    for before_batch in context.features.before_batch:
        before_batch(pages)
    item_bytes = 0
    for done, page in enumerate(batch.in_turn(pages), 1):
        parsed.results.append(parse_page(context, page, links))
        page.release()
        if page.fetched.latency is not None:
            _count(page.fetched, page.fetched.latency, output.stats, parsed.domains)
        item_bytes += size_of(parsed.results[-1].items)
        if item_bytes + links.found.bytes >= batch.byte_limit and done < len(pages):
            batch.split(done, batch.load_fetched()[done:])  # read again, since features have changed these pages
            break
    batch.advance(complete(parsed, output, links))


def complete(parsed: Parsed, output: BatchOutput, links: LinkCollector) -> Parsed:
    """Adds to a batch's results all that its pages collected together."""
    for write in output.writes:
        # There may be one `add` for each link, which is too many for one script.
        links.found.write(write) if write.op == "add" else parsed.writes.append(write)
    parsed.parts, parsed.links, parsed.stats = links.found.finish(), links.levels, dict(output.stats)
    parsed.exchanges = msgpack.packb(output.exchanges) if output.exchanges else b""
    return parsed


def _count(page: Fetched, latency: float, stats: Counter[str], domains: dict[str, dict[str, int]]) -> None:
    domain, is_error = domains.setdefault(page.domain, Counter()), page.status is None or page.status >= 400
    stats["requests_sent"] += 1
    stats["requests_failed" if page.status is None else "responses_error" if is_error else "responses_ok"] += 1
    stats["bytes_downloaded"] += page.size
    stats[latency_bucket(latency)] += 1
    stats["latency_us"] += round(latency * 1e6)
    domain["requests"] += 1
    domain["responses"] += page.status is not None
    domain["errors"] += is_error
    domain["latency_us"] += round(latency * 1e6)
