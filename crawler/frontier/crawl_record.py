"""The fields of a crawl's record that Python reads. The scripts write it, and keep more in it for themselves."""

from typing import Any, Literal, NotRequired, TypedDict


class CrawlRecord(TypedDict):
    """A crawl's state and counts on one shard. Times are in milliseconds, by Redis's clock."""

    format: int
    name: str
    previous: NotRequired[str]
    """The id of the name's last crawl."""
    spider: NotRequired[str]
    terms: dict[str, Any]
    """The `Limits` of control/configuring.py."""
    revision: int
    """The version of its options."""
    tables: NotRequired[dict[str, bool]]
    """The names of its features' tables."""

    state: Literal["running", "paused", "stopping", "stopped"]
    reason: NotRequired[str]
    error: NotRequired[str | None]
    started: int
    finished: NotRequired[int]
    opened: NotRequired[bool]
    job: NotRequired[str]
    """The batch that opens or closes it."""
    webhook: NotRequired[dict[str, Any]]
    """How the last try of its webhook went."""

    seen: int
    arrivals: int
    """How many entries have ever been queued."""
    queued: int
    open: int
    """The entries that have no outcome yet, whether queued or leased."""
    flight: int
    requests: int
    pages: int
    batches: int
    backlog: dict[str, int]
    """Its batches by stage."""
    in_line: NotRequired[object]
    """It is set while the crawl lacks slots."""
    parse_bytes: NotRequired[int]
    backlog_limit: NotRequired[int]
    """The bytes that wait to be parsed, and how many may if Redis has a memory limit."""

    items: int
    entries: int
    log_bytes: int
    trimmed_items: int
    trimmed_entries: int
    """The item log's counts. Each commit adds one entry to it."""
    largest_entry: NotRequired[int]
    stamp: NotRequired[int]
    """When the log's last entry was added."""

    log_full: NotRequired[bool]
    redis_full: NotRequired[bool]
    waits_for_room: NotRequired[bool]
    urls_wait: NotRequired[bool]
    """Whether a batch waits for room in Redis, and whether that is for URLs which it has found."""

    shards: NotRequired[int]
    peers: NotRequired[list[int]]
    """The other shards that it has reached."""
    is_spread: NotRequired[bool]
    is_idle: NotRequired[bool]
    """Whether it has posted to another shard, and whether no shard has work left."""
