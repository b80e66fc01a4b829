"""Stores a crawl's options, and beside them the limits that the Lua scripts enforce."""

import msgspec

from ...settings.spec import DEFAULT_DELAY
from ..features.registry import selected
from ..frontier.client import RedisClient
from ..frontier.options import StoredOptions, milliseconds
from ..frontier.packing import Record
from ..frontier.seen import Bloom
from ..sinks.registry import is_file


class Limits(Record):
    """What the scripts need to know of a crawl's options. Times are in milliseconds."""

    delay: int
    outside_delay: int
    """The least delay on a domain that is not the crawl's own."""
    cap: int
    """The most requests in flight on one domain."""
    timeout: int
    threshold: int
    cooldown: int
    """The failures that open a circuit, and the wait before each probe."""
    log_budget: int
    tenant: str | None = None
    keep: int | None = None
    max_pages: int | None = None
    max_per_domain: int | None = None
    max_requests: int | None = None
    max_time: int | None = None
    max_in_flight: int | None = None
    bloom: int | None = None
    """The bits of the Bloom filter."""
    overrides: bool = False
    """Whether some domains have limits of their own."""
    fixed_pace: bool = False
    """Whether the crawl ignores the pace that is stored at a gate."""
    robots: bool = False
    levelled: bool = False
    persistent: bool = False
    closes: bool = False
    """Whether a feature needs a worker to close the crawl."""
    on_finish: bool = False
    """Whether a task or a webhook is to hear of its end."""
    stores: bool = False
    """Whether the workers keep every item somewhere, so that the item log need not."""


def limits_of(options: StoredOptions) -> Limits:
    spec = options.spec()
    return Limits(
        delay=milliseconds(spec.delay),
        outside_delay=milliseconds(DEFAULT_DELAY),
        cap=spec.domain_concurrency,
        timeout=milliseconds(spec.timeout),
        threshold=spec.breaker_threshold,
        cooldown=milliseconds(spec.breaker_cooldown),
        log_budget=int(spec.log_budget),
        tenant=spec.tenant,
        keep=milliseconds(spec.keep) if spec.keep else None,
        max_pages=spec.max_pages,
        max_per_domain=spec.max_pages_per_domain,
        max_requests=spec.max_requests,
        max_time=milliseconds(spec.max_time) if spec.max_time else None,
        max_in_flight=spec.max_in_flight,
        bloom=Bloom(spec.expected_urls, spec.error_rate).bits if spec.dedup == "bloom" else None,
        overrides=bool(spec.domains),
        fixed_pace=not spec.adapt,
        robots=not spec.ignore_robots,
        levelled=spec.max_depth is not None,
        persistent=spec.persistent,
        closes=any(feature.must_close for feature in selected(spec)),
        on_finish=options.on_finish is not None or spec.webhook is not None,
        stores=options.spider_stores or not all(map(is_file, spec.output)),
    )


def write_options(redis: RedisClient, crawl_id: str, options: StoredOptions, revision: int) -> bool:
    """Replaces a crawl's options. Returns False if the stored ones are no longer those of `revision`."""
    stored = redis.crawl_record(crawl_id)["terms"]
    unknown = {name: value for name, value in stored.items() if name not in Limits.__struct_fields__}
    limits = unknown | msgspec.to_builtins(limits_of(options))
    return bool(redis.run("configure", crawl=crawl_id, revision=revision, spec=options.fields(), terms=limits))
