"""A crawl's options as Redis keeps them: whole for the workers, and as terms for the scripts."""

from dataclasses import dataclass, field
from typing import Any, Self

import orjson

from ...settings.errors import BadInput
from ...settings.spec import DEFAULT_DELAY, DomainOptions, Spec
from ..sinks.registry import is_file
from ..urls.domains import domain_of
from ..urls.resolve import host_port, resolve, split
from . import keys
from .client import RedisClient, gone
from .packing import from_fields, pack
from .seen import Bloom


def _milliseconds(seconds: float | None) -> int | None:
    return None if seconds is None else max(round(seconds * 1000), 1 if seconds else 0)


def domain_options(spec: Spec) -> dict[str, DomainOptions]:
    """The spec's overrides, by the name that the frontier knows each domain by."""
    by_domain = {}
    for name, options in spec.domains.items():
        url = resolve(name if "://" in name else f"http://{name}")
        if url is None:
            raise BadInput(f"domains: {name!r} is no domain")
        host = host_port(split(url)[0])[0].rstrip(".")
        if domain_of(host) != host:
            raise BadInput(
                f"domains: all hosts of a domain share one budget, so write {domain_of(host)!r} for {name!r}"
            )
        by_domain[host] = options
    return by_domain


def layered(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Two sets of options as one. Arguments, headers, domains and outputs add up."""
    both = under.keys() & over.keys()
    merged = under | over | {name: under[name] | over[name] for name in both & {"arg", "header", "domains"}}
    if "output" in both:
        merged["output"] = list(dict.fromkeys(under["output"] + over["output"]))
    return merged


@dataclass
class StoredOptions:
    given: dict[str, Any]
    """What whoever started the crawl asked for."""
    trusted: bool = False
    """Started from the command line, so the spider's own seeds may be private."""
    on_finish: dict[str, Any] | None = None
    from_spider: dict[str, Any] = field(default_factory=dict)
    """The spider's `options`, once a worker has opened the crawl."""
    spider_stores: bool = False
    _unknown: dict[str, Any] = field(default_factory=dict)
    """The fields that a newer celeriac has stored, which are written back as they are."""

    @classmethod
    def read(cls, redis: RedisClient, crawl_id: str) -> Self:
        redis.crawl_record(crawl_id)  # refuses a newer format
        stored = redis.call("HGET", keys.part(crawl_id, "spec"), "options")
        if stored is None:
            raise gone(crawl_id)
        fields = orjson.loads(stored)
        unknown = {name: fields[name] for name in fields.keys() - cls.__dataclass_fields__.keys()}
        return from_fields(cls, fields | {"_unknown": unknown})

    def spec(self) -> Spec:
        return Spec.check(layered(self.from_spider, self.given), ignore_unknown=True)

    def fields(self) -> dict[str, bytes]:
        overrides = {
            f"terms {domain}": pack({"delay": _milliseconds(options.delay), "cap": options.domain_concurrency})
            for domain, options in domain_options(self.spec()).items()
        }
        known = {name: value for name, value in vars(self).items() if name != "_unknown"}
        return {"options": orjson.dumps(self._unknown | known), **overrides}

    def terms(self) -> dict[str, Any]:
        spec = self.spec()
        flags = {
            "overrides": bool(spec.domains),
            "robots": not spec.ignore_robots,
            "levelled": spec.max_depth is not None,
            "persistent": spec.persistent,
            "changed_only": spec.changed_only,
            "on_finish": self.on_finish is not None,
            "stores": self.spider_stores or not all(map(is_file, spec.output)),
        }
        return {name: is_set or None for name, is_set in flags.items()} | {
            "bloom": Bloom(spec.expected_urls, spec.error_rate).bits if spec.dedup == "bloom" else None,
            "delay": _milliseconds(spec.delay),
            "outside_delay": _milliseconds(DEFAULT_DELAY),
            "cap": spec.domain_concurrency,
            "timeout": _milliseconds(spec.timeout),
            "threshold": spec.breaker_threshold,
            "cooldown": _milliseconds(spec.breaker_cooldown),
            "max_pages": spec.max_pages,
            "max_requests": spec.max_requests,
            "max_time": _milliseconds(spec.max_time),
            "max_in_flight": spec.max_in_flight,
            "log_budget": int(spec.log_budget),
            "keep": _milliseconds(spec.keep),
        }

    def write(self, redis: RedisClient, crawl_id: str, revision: int) -> bool:
        """Returns False if the stored options are no longer those of `revision`."""
        terms = redis.crawl_record(crawl_id)["terms"] | self.terms()  # keeps those that only another version knows
        return bool(redis.run("configure", crawl=crawl_id, revision=revision, spec=self.fields(), terms=terms))
