"""Opens a crawl, and admits the seeds that come to its inbox later."""

import hashlib
import logging
from collections import defaultdict

from ...settings.errors import BadInput
from .. import signals
from ..common.log import log
from ..frontier import inbox
from ..frontier.batches import Batch
from ..frontier.client import RedisClient
from ..frontier.entries import Entry
from ..frontier.grants import SCOPE_DIGEST
from ..frontier.inbox import Delivery
from ..frontier.options import StoredOptions
from ..request import Request
from ..spider import Spider, overrides
from ..spiders.discovery import options_of, seeds_of
from ..spiders.lint import unused_names
from ..spiders.outputs import Outputs
from ..urls.resolve import split, without_login
from .context import CrawlContext
from .links import Intake
from .records import Parsed
from .store.batch import Items, announce, commit, refine, save


def adopt_options(redis: RedisClient, crawl_id: str, kind: type[Spider]) -> int:
    """Adds the spider's options to the crawl's, since only a worker may know them. Returns the revision."""
    own = options_of(kind), kind.store is not Spider.store
    while True:
        revision: int = redis.crawl_record(crawl_id)["revision"]
        options = StoredOptions.read(redis, crawl_id)
        if (options.from_spider, options.spider_stores) == own:
            return revision
        options.from_spider, options.spider_stores = own
        options.write(redis, crawl_id, revision)


def open_batch(run: CrawlContext, batch: Batch) -> None:
    intake, parsed = Intake(run), Parsed()
    deliveries = list(inbox.read(run.redis, batch.crawl))
    for delivery in deliveries:
        for url in (*delivery.seeds, *(request.url for request in delivery.requests)):
            intake.mark_seed(url, delivery.trusted)
    seeds = [seed for delivery in deliveries for seed in delivery.seeds]
    requests = [request for delivery in deliveries for request in delivery.requests]
    items: Items = []
    if not batch.opened:
        yields = _open_spider(run, intake, seeds, deliveries)
        seeds, requests = yields.urls, requests + yields.requests
        items = refine(run.spider, [(f"open-{n}", item) for n, item in enumerate(yields.items)])
        parsed.stats["items_dropped"] += len(yields.items) - len(items)
        save(run, items)
    _queue(intake, seeds, requests)
    if not batch.opened and run.spec.changed_only:
        _queue_remembered(run, batch, intake)
    parsed.parts = intake.found.finish()
    commit(run, batch, parsed, items, inbox_read=len(deliveries))
    if not batch.opened:
        log("crawl-opened", crawl=run.crawl.name, id=batch.crawl, spider=run.spec.spider)
        for warning in unused_names(type(run.spider), run.spec):
            log("option-unused", logging.WARNING, crawl=run.crawl.name, warning=warning)
        signals.spider_opened.emit(run.spider)


def _open_spider(run: CrawlContext, intake: Intake, seeds: list[str], deliveries: list[Delivery]) -> Outputs:
    spider = run.spider
    if not deliveries:
        seeds = seeds_of(spider)
        for seed in seeds:
            intake.mark_seed(seed, run.options.trusted)
    spider.seeds = seeds
    yields = Outputs(spider, len(seeds))
    if not overrides(spider, "open"):
        if not (seeds or deliveries or run.spec.persistent):
            raise BadInput("there is nothing to crawl: neither the crawl nor its spider has seeds")
        yields.urls = seeds
        return yields
    yields.call(spider.open)
    for url in (*yields.urls, *(request.url for request in yields.requests)):
        intake.mark_seed(url, trusted=False)
    return yields


def _queue(intake: Intake, seeds: list[str], requests: list[Request]) -> None:
    paths = defaultdict(list)
    for origin, path in map(split, seeds):
        paths[origin].append(path)
    like = Entry(Request(""))
    for origin, some in paths.items():
        intake.queue(like, origin, some)
    for request in requests:
        origin, path = split(request.url)
        intake.queue(Entry(request), origin, [path])


def _queue_remembered(run: CrawlContext, batch: Batch, intake: Intake) -> None:
    # The marks go first, because the scope is read from them. Where a seed led last time is part of it.
    seeds = {without_login(seed)[0] for seed in run.spider.seeds}
    scope = sorted(
        {mark for seed in seeds for mark in run.scope.grants_of_seed(seed)} if run.spec.scope != "any" else ()
    )
    intake.found.mark(SCOPE_DIGEST, hashlib.blake2b(" ".join(scope).encode(), digest_size=8).hexdigest())
    for entry in run.memory.entries():
        if entry.redirected_from in seeds:
            intake.widen_scope(entry.request.url)
    for part in intake.found.take_parts():
        verdicts, _, marks = batch.admit(part)
        announce(run, part, verdicts)
        run.catch_up(marks)
    for entry in run.memory.entries():
        if not entry.form:  # its form is sent again, and leads there
            intake.offer(entry, [entry.request.url])
