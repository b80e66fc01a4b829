"""What a relay reads from the shards, and what it brings them."""

from ..frontier.packing import Record

NO_PARCEL = "0-0"


class Allowance(Record):
    """One shard's part of each of the crawl's budgets."""

    max_pages: int | None = None
    max_requests: int | None = None
    max_in_flight: int | None = None


class ShardReport(Record):
    """How a crawl stands on one shard. With no field set, the shard has nothing of it yet."""

    state: str = "stopped"
    run: int = 0
    """Tells each time that the crawl was set running from the others."""
    error: str | None = None
    revision: int = 0
    version: int = 0
    orders: str = ""
    """The revision of its options, and the version and the digest of its latest orders."""
    allowed: Allowance | None = None
    pages: int = 0
    reserved: int = 0
    requests: int = 0
    flight: int = 0
    open: int = 0
    batches: int = 0
    fetching: int = 0
    is_due: bool = False
    """Whether it could start a request within a second. It is worked out only under a budget."""
    sent: list[str] = []
    received: list[str] = []
    """By shard, the id of the last parcel that it has posted there, and of the last that it has taken from there."""
    posted: int = 0
    largest: int = 0
    """How many parcels it has posted, and the bytes of the largest."""
    peers: list[int] = []
    budgets: Allowance | None = None
    """Only the home shard has these: the other shards that the crawl has reached, and its whole budgets."""

    def last_from(self, source: int) -> str:
        return self.received[source] if self.received else NO_PARCEL


class Others(Record, omit_defaults=False):
    """What the home shard must know of all the others together. A parcel on its way counts as an open URL."""

    pages: int
    requests: int
    open: int
    fetching: int
    is_idle: bool
    have_stopped: bool
    error: str | None


class Parcel(Record):
    """What one script has posted to one shard: `found` URLs and changes to tables, or a commit's items."""

    source: int
    id: str
    after: str
    """The id of the parcel before it."""
    found: bytes | None = None
    items: bytes | None = None
    exchanges: bytes | None = None
    count: int | None = None
    marks: list[str] | None = None
    """What each of the items is known by, if it comes again."""

    @property
    def size(self) -> int:
        return sum(len(part or b"") for part in (self.found, self.items, self.exchanges))
