"""Why a crawl, or one of its domains, is not going faster."""

from typing import Any

from celeriac.crawler.frontier import keys
from celeriac.crawler.frontier.store import Store, unpack

_SAMPLE = 8
_LEAST_BACKLOG = 16  # as in `headroom`, in queue.lua

Record = dict[str, Any]


def gates_of(store: Store, domains: list[str]) -> list[Record]:
    packed = store.call("MGET", *(keys.GATE + domain for domain in domains)) if domains else []
    return [unpack(gate) if gate else {} for gate in packed]


def has_open_circuit(gate: Record) -> bool:
    # Lua writes an empty table as a list.
    return any("probe_at" in circuit for circuit in dict(gate.get("circuits", ())).values())


def domain_waits_on(domain: Record, gate: Record, now: int) -> str | None:
    if not domain["queued"] or not gate:
        return None
    if gate.get("quiet", 0) > now:
        return "retry-after"
    if has_open_circuit(gate):
        return "circuit"
    return "delay" if gate["gap"] and gate["last"] + gate["gap"] + 100 > now else None


def fleet_wait(record: Record, fleet: Record) -> str | None:
    """What holds all of a crawl's domains back."""
    spider = record.get("spider")
    if not fleet.get("workers") or (spider and spider not in fleet["spiders"]):
        return "no-worker"
    if record["state"] != "running":
        return None
    if not fleet["slots"] and not record["flight"] and record["queued"] and not fleet["pinned"]:
        return "no-worker"
    if record.get("log_full"):
        return "log-full"
    backlog = record["backlog"]["parse"] + record["backlog"]["store"]
    return "parse-backlog" if backlog >= max(_LEAST_BACKLOG, fleet["slots"]) else None


def crawl_waits_on(store: Store, crawl_id: str, record: Record, fleet: Record) -> str | None:
    """It looks at the domains that are next in line, so its cost does not grow with the crawl."""
    if (cause := fleet_wait(record, fleet)) or record["state"] != "running" or not record["queued"]:
        return cause
    rows = [
        row for part in ("own", "ready", "later") for row in store.call("ZRANGE", keys.part(crawl_id, part), 0, _SAMPLE)
    ]
    names = list({row.split(b"\0")[0].decode() for row in rows})
    domains = store.call("HMGET", keys.part(crawl_id, "domains"), *names) if names else []
    now = store.now()
    causes = {
        domain_waits_on(unpack(domain), gate, now)
        for domain, gate in zip(domains, gates_of(store, names), strict=True)
        if domain
    }
    return next((cause for cause in ("delay", "retry-after", "circuit") if cause in causes), None)
