"""Why a crawl, or one of its domains, is not going faster."""

from typing import Any

from ..frontier import keys, memory
from ..frontier.client import RedisClient
from ..frontier.packing import unpack
from ..frontier.spread import Piece

_SAMPLE, _SAMPLED_SHARDS = 8, 3
_LEAST_BACKLOG = 16  # as in `requests_allowed`, in queue.lua
_CAUSES = ("proxy", "delay", "slowed", "retry-after", "blocked", "circuit", "no-worker")
"""If a crawl's domains wait for several of these, its status gives the first."""

Record = dict[str, Any]


def gates_of(redis: RedisClient, crawl_id: str, domains: list[str]) -> list[Record]:
    """Each gate's `circuits` are cut down to those that are open, on origins that this crawl has."""
    packed = redis.call("MGET", *(keys.GATE + domain for domain in domains)) if domains else []
    gates: list[Record] = [unpack(gate) if gate else {} for gate in packed]
    for gate in filter(None, gates):
        # Lua writes an empty table as a list.
        origins = [origin for origin, circuit in dict(gate["circuits"]).items() if "probe_at" in circuit]
        gate["circuits"] = origins and list(filter(None, redis.call("HMGET", keys.part(crawl_id, "origins"), *origins)))
    return gates


def has_open_circuit(gate: Record, record: Record) -> bool:
    return bool(gate.get("circuits") and record["terms"]["threshold"])


def pace_of(gate: Record, record: Record) -> Record:
    """Returns the pace that is stored at the gate, unless the crawl ignores it."""
    return {} if record["terms"].get("fixed_pace") else gate.get("pace", {})


def domain_waits_on(name: str, domain: Record, gate: Record, record: Record, fleet: Record, now: int) -> str | None:
    """For a domain with URLs queued, in a fleet that has workers."""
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


def fleet_wait(record: Record, fleet: Record) -> str | None:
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


def _lacks_slots(record: Record, fleet: Record) -> bool:
    """Tells whether the crawl has work that could start now, for which the dispatchers have found no slot."""
    return "in_line" in record and fleet["slots"] > 0


def crawl_waits_on(pieces: list[Piece], crawl_id: str, fleet: Record) -> str | None:
    """It looks at the domains that are next in line on a few shards, so its cost does not grow with the crawl."""
    if cause := next(filter(None, (fleet_wait(piece.record, fleet) for piece in pieces)), None):
        return cause
    if any(_lacks_slots(piece.record, fleet) for piece in pieces):
        return "slots"
    busy = [piece for piece in pieces if piece.record["state"] == "running" and piece.record["queued"]]
    causes = {cause for shard, record in busy[:_SAMPLED_SHARDS] for cause in _causes(shard, crawl_id, record, fleet)}
    return next((cause for cause in _CAUSES if cause in causes), None)


def _causes(redis: RedisClient, crawl_id: str, record: Record, fleet: Record) -> set[str | None]:
    rows = [
        row
        for part in ("own", "ready", "unproven", "later")
        for row in redis.call("ZRANGE", keys.part(crawl_id, part), 0, _SAMPLE)
    ]
    names = list({row.split(b"\0")[0].decode() for row in rows})
    domains = redis.call("HMGET", keys.part(crawl_id, "domains"), *names) if names else []
    now = redis.now()
    return {
        domain_waits_on(name, unpack(domain), gate, record, fleet, now)
        for name, domain, gate in zip(names, domains, gates_of(redis, crawl_id, names), strict=True)
        if domain and unpack(domain)["queued"]
    }
