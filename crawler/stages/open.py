"""The open task: opens a crawl, and admits the seeds that come to its inbox later."""

import logging

from ...settings.errors import BadInput
from .. import signals
from ..common.hook_timer import OPENING_FACTOR, timed
from ..common.log import log
from ..control.configuring import write_options
from ..features.points import BatchOutput, Opening
from ..frontier import inbox
from ..frontier.batches import Batch
from ..frontier.client import RedisClient
from ..frontier.entries import Entry
from ..frontier.options import StoredOptions
from ..frontier.payloads import Items, Parsed
from ..request import Request
from ..sinks.unused import unused_by_outputs
from ..spider import Spider, overrides
from ..spiders.discovery import options_of, seeds_of
from ..spiders.lint import unused_names
from ..spiders.outputs import Outputs
from ..spiders.pipelines import run_pipelines
from .fleet_context import FleetContext
from .links import LinkCollector
from .parse.batch import complete
from .store.commit import admit_ahead, commit, save_items


def adopt_options(redis: RedisClient, crawl_id: str, kind: type[Spider]) -> int:
    """Adds the spider's options to the crawl's, since only a worker may know them. Returns the revision."""
    own = options_of(kind), overrides(kind, "store")
    while True:
        revision: int = redis.crawl_record(crawl_id)["revision"]
        options = StoredOptions.read(redis, crawl_id)
        if (options.from_spider, options.spider_stores) == own:
            return revision
        options.from_spider, options.spider_stores = own
        write_options(redis, crawl_id, options, revision)


def open_batch(context: FleetContext, batch: Batch) -> None:
    output, is_first = BatchOutput(), not batch.state.opened
    links, deliveries = LinkCollector(context, output), list(inbox.read(context.redis, batch.crawl))
    for delivery in deliveries:
        for url in (*delivery.seeds, *(request.url for request in delivery.requests)):
            links.grant_seed(url, delivery.trusted)
    seeds = urls = [seed for delivery in deliveries for seed in delivery.seeds]
    requests = [request for delivery in deliveries for request in delivery.requests]
    items: Items = []
    if is_first:
        context.spec.check_needs()
        # What `add` has brought meanwhile is queued as it would be later, and takes the place of no seed.
        initial = deliveries[: context.options.seed_chunks]
        seeds = [seed for each in initial for seed in each.seeds]
        added = _own_form(context, urls[len(seeds) :])
        seeds = _own_form(context, seeds if initial else _spiders_seeds(context, links))
        if not (seeds or deliveries or context.spec.persistent or overrides(context.spider, "open")):
            raise BadInput("there is nothing to crawl: neither the crawl nor its spider has seeds")
        outputs = _open_spider(context, links, seeds)
        seeds, urls, requests = seeds + added, outputs.urls + added, requests + outputs.requests
        items = [(f"open-{n}", item) for n, item in enumerate(outputs.items)]
        items = run_pipelines(context.spider, items, outputs.scale) if items else []
        output.stats["items_dropped"] += len(outputs.items) - len(items)
        save_items(context, items)
    links.add_all(Entry(Request("")), _own_form(context, urls))
    for request in requests:
        [request.url] = _own_form(context, [request.url])
        links.add(Entry(request))
    for on_open in context.features.on_open if is_first else ():
        opening = Opening(seeds, links, output, lambda: admit_ahead(context, batch, links.found.take_parts()))
        opening.is_trusted = context.options.trusted
        on_open(opening)
    commit(context, batch, complete(Parsed(), output, links), items, inbox_read=len(deliveries))
    if is_first:
        log("crawl-opened", crawl=context.name, id=batch.crawl, spider=context.spec.spider)
        for warning in (*unused_names(type(context.spider), context.spec), *unused_by_outputs(context.spec)):
            log("option-unused", logging.WARNING, crawl=context.name, warning=warning)
        signals.spider_opened.emit(context.spider)


def _own_form(context: FleetContext, seeds: list[str]) -> list[str]:
    """Drops the seeds' hash routes, unless the crawl follows those."""
    return [(context.resolve(seed) or seed) if "#" in seed else seed for seed in seeds]


def _spiders_seeds(context: FleetContext, links: LinkCollector) -> list[str]:
    seeds = timed(seeds_of, context.spider, factor=OPENING_FACTOR) if context.spec.spider else []
    for seed in seeds:
        links.grant_seed(seed, context.options.trusted)
    return seeds


def _open_spider(context: FleetContext, links: LinkCollector, seeds: list[str]) -> Outputs:
    context.save_seeds(seeds)
    outputs = Outputs(context.spider, len(seeds))
    if overrides(context.spider, "open"):
        timed(outputs.call, context.spider.open, factor=outputs.scale)
        for url in (*outputs.urls, *(request.url for request in outputs.requests)):
            links.grant_seed(url, trusted=False)
    else:
        outputs.urls = seeds
    return outputs
