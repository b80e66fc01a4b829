"""A crawl's options as Redis keeps them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

import orjson

from ...settings.errors import BadInput
from ...settings.secrets import PLACEHOLDER
from ...settings.spec import DomainOptions, Spec
from ..urls.domains import domain_of
from ..urls.resolve import host_of, resolve
from . import keys
from .client import RedisClient, gone
from .packing import Record, from_fields, pack


def milliseconds(seconds: float) -> int:
    """Rounds a time for the scripts, but never down to none at all."""
    return max(round(seconds * 1000), 1 if seconds else 0)


def domain_options(spec: Spec) -> dict[str, DomainOptions]:
    """Returns the spec's overrides, by the name that the frontier knows each domain by."""
    by_domain = {}
    for name, options in spec.domains.items():
        url = resolve(name if "://" in name else f"http://{name}")
        if url is None:
            raise BadInput(f"domains: {name!r} is no domain")
        host = host_of(url).rstrip(".")
        if domain_of(host) != host:
            raise BadInput(
                f"domains: all hosts of a domain share one budget, so write {domain_of(host)!r} for {name!r}"
            )
        by_domain[host] = options
    return by_domain


def layered(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Merges two sets of options. Arguments, headers, domains and outputs add up."""
    both = under.keys() & over.keys()
    merged = under | over | {name: under[name] | over[name] for name in both & {"arg", "header", "domains"}}
    if "output" in both:
        merged["output"] = list(dict.fromkeys(under["output"] + over["output"]))
    return merged


def with_secrets(options: dict[str, Any], names: Iterable[str]) -> list[str]:
    """Returns those of `names` whose option has a `${NAME}` in it."""
    return [name for name in names if PLACEHOLDER.search(str(options.get(name)))]


class _DomainLimits(Record):
    delay: int | None
    cap: int | None


@dataclass
class StoredOptions:
    """The layers of a crawl's options, of which `spec` makes one."""

    given: dict[str, Any]
    """What whoever started the crawl asked for."""
    trusted: bool = False
    """Started from the command line, so the spider's own seeds may be private."""
    on_finish: dict[str, Any] | None = None
    from_spider: dict[str, Any] = field(default_factory=dict)
    """The spider's `options`, once a worker has opened the crawl."""
    spider_stores: bool = False
    exposed: list[str] = field(default_factory=list)
    """The options that go to servers which a caller of the HTTP API chose, so that they may hold no secret."""
    seed_chunks: int | None = None
    """How many of the inbox's first chunks are the seeds that the crawl was made with. None stands for all."""
    _unknown: dict[str, Any] = field(default_factory=dict)
    """The fields that a newer celeriac has stored, which are written back as they are."""

    @classmethod
    def read(cls, redis: RedisClient, crawl_id: str) -> Self:
        redis.crawl_record(crawl_id)  # refuses a newer format
        stored = redis.call("HGET", keys.part(crawl_id, "spec"), "options")
        if stored is None:
            raise gone(crawl_id)
        return cls.from_json(stored)

    @classmethod
    def from_json(cls, stored: bytes) -> Self:
        fields = orjson.loads(stored)
        unknown = {name: fields[name] for name in fields.keys() - cls.__dataclass_fields__.keys()}
        return from_fields(cls, fields | {"_unknown": unknown})

    def spec(self) -> Spec:
        values = layered(self.from_spider, self.given)
        if names := with_secrets(values, self.exposed):
            raise BadInput(
                f"the crawl's {names[0]} has a secret of the workers, so a request to the HTTP API may not choose "
                "where it is sent; start the crawl afresh, and leave its seeds and its route to the spider"
            )
        return Spec.check(values, ignore_unknown=True)

    def fields(self) -> dict[str, bytes]:
        overrides = {
            f"terms {domain}": pack(
                _DomainLimits(None if own.delay is None else milliseconds(own.delay), own.domain_concurrency)
            )
            for domain, own in domain_options(self.spec()).items()
        }
        known = {name: value for name, value in vars(self).items() if name != "_unknown"}
        return {"options": orjson.dumps(self._unknown | known), **overrides}
