"""Why a crawl, or one of its domains, is not going faster."""

from typing import Any

from ..frontier import keys, memory
from ..frontier.client import RedisClient
from ..frontier.crawl_record import CrawlRecord
from ..frontier.packing import unpack
from ..frontier.spread import Piece

_SAMPLE, _SAMPLED_SHARDS = 8, 3
_LEAST_BACKLOG = 16  # as in `requests_allowed`, in queue.lua
_SLOW_RESPONSE_MS = 3000
_CAUSES = ("login", "proxy", "delay", "slowed", "retry-after", "blocked", "circuit", "no-worker", "slow-response")
"""If a crawl's domains wait for several of these, its status gives the first."""

RawRecord = dict[str, Any]
"""A domain's, a gate's or the fleet's record, as the scripts store it."""


def gates_of(redis: RedisClient, crawl_id: str, domains: list[str]) -> list[RawRecord]:
    """Each gate's `circuits` are cut down to those that are open, on origins that this crawl has."""
    packed = redis.call("MGET", *(keys.GATE + domain for domain in domains)) if domains else []
    gates: list[RawRecord] = [unpack(gate) if gate else {} for gate in packed]
    for gate in filter(None, gates):
        # Lua writes an empty table as a list.
        origins = [origin for origin, circuit in dict(gate["circuits"]).items() if "probe_at" in circuit]
        gate["circuits"] = origins and list(filter(None, redis.call("HMGET", keys.part(crawl_id, "origins"), *origins)))
    return gates


def has_open_circuit(gate: RawRecord, record: CrawlRecord) -> bool:
    return bool(gate.get("circuits") and record["terms"]["threshold"])


def pace_of(gate: RawRecord, record: CrawlRecord) -> RawRecord:
    """Returns the pace that is stored at the gate, unless the crawl ignores it."""
    return {} if record["terms"].get("fixed_pace") else gate.get("pace", {})


def _is_hanging(crawl_id: str, domain: RawRecord, gate: RawRecord, record: CrawlRecord, now: int) -> bool:
    """Tells whether all of the domain's requests in flight are old, or all its earlier ones ran out of time."""
    limit = min(_SLOW_RESPONSE_MS, record["terms"]["timeout"] / 2)
    if dict(gate.get("parties", ())).get(crawl_id, {}).get("flight") and now - gate["last"] >= limit:
        return True
    requests = domain.get("requests", 0)
    return bool(requests and not domain.get("responses") and domain["latency_us"] / requests >= limit * 1000)


def domain_waits_on(
    crawl_id: str, name: str, domain: RawRecord, gate: RawRecord, record: CrawlRecord, fleet: RawRecord, now: int
) -> str | None:
    """Returns what holds up one domain of a running crawl, in a fleet that has workers."""
    cause = _queue_waits_on(name, domain, gate, record, fleet, now) if domain["queued"] else None
    if cause in (None, "delay", "slowed") and domain["open"] and _is_hanging(crawl_id, domain, gate, record, now):
        return "slow-response"
    return cause


def _queue_waits_on(
    name: str, domain: RawRecord, gate: RawRecord, record: CrawlRecord, fleet: RawRecord, now: int
) -> str | None:
    if not fleet["slots"] and name not in fleet["pinned"]:
        return "no-worker"
    spider, pin = record.get("spider"), name if name in fleet["pinned"] else ""
    if spider and f"{pin} {spider}" not in fleet["served"]:
        return "no-worker"
    if "held" in domain:
        return str(domain["held"])
    if not gate:
        return None
    if gate.get("quiet", 0) > now:
        return "retry-after"
    if has_open_circuit(gate, record):
        return "circuit"
    pace, delay = pace_of(gate, record), max((party["delay"] for party in dict(gate["parties"]).values()), default=0)
    if "cap" in pace or pace.get("delay", 0) > delay:
        return "slowed"
    delay = max(delay, gate["gap"])
    return "delay" if delay and gate["last"] + delay + 100 > now else None


def fleet_wait(record: CrawlRecord, fleet: RawRecord) -> str | None:
    """What holds all of a crawl's domains back."""
    spider = record.get("spider")
    if not fleet.get("workers") or (spider and spider not in fleet["spiders"]):
        return "no-worker"
    if memory.is_waiting(record):
        return "redis-full"
    if record["state"] != "running":
        return "log-full" if record.get("log_full") and record.get("waits_for_room") else None
    if record.get("log_full"):
        return "log-full"
    if memory.has_full_backlog(record, fleet["workers"]):
        return "parse-backlog"
    backlog = record["backlog"]["parse"] + record["backlog"]["store"]
    return "parse-backlog" if backlog >= max(_LEAST_BACKLOG, fleet["slots"]) else None


def _lacks_slots(record: CrawlRecord, fleet: RawRecord) -> bool:
    """Tells whether the crawl has work that could start now, for which the dispatchers have found no slot."""
    return "in_line" in record and fleet["slots"] > 0


def crawl_waits_on(pieces: list[Piece], crawl_id: str, fleet: RawRecord) -> str | None:
    """It looks at the domains that are next in line on a few shards, so its cost does not grow with the crawl."""
    if cause := next(filter(None, (fleet_wait(piece.record, fleet) for piece in pieces)), None):
        return cause
    if any(_lacks_slots(piece.record, fleet) for piece in pieces):
        return "slots"
    running = [piece for piece in pieces if piece.record["state"] == "running"]
    busy = [piece for piece in running if piece.record["queued"]] or [each for each in running if each.record["flight"]]
    causes = {cause for shard, record in busy[:_SAMPLED_SHARDS] for cause in _causes(shard, crawl_id, record, fleet)}
    return next((cause for cause in _CAUSES if cause in causes), None)


def _causes(redis: RedisClient, crawl_id: str, record: CrawlRecord, fleet: RawRecord) -> set[str | None]:
    rows = [
        row
        for part in ("own", "ready", "unproven", "later")
        for row in redis.call("ZRANGE", keys.part(crawl_id, part), 0, _SAMPLE)
    ]
    if not rows and record["flight"]:  # a domain is in no line while all that it has is in flight
        rows = redis.call("HRANDFIELD", keys.part(crawl_id, "domains"), _SAMPLE)
    names = list({row.split(b"\0")[0].decode() for row in rows})
    domains = redis.call("HMGET", keys.part(crawl_id, "domains"), *names) if names else []
    now = redis.now()
    return {
        domain_waits_on(crawl_id, name, unpack(domain), gate, record, fleet, now)
        for name, domain, gate in zip(names, domains, gates_of(redis, crawl_id, names), strict=True)
        if domain
    }
