"""The sites that have joined a crawl's scope because a seed on another domain redirects to them."""

from itertools import islice

from .tables import Tables, Writes, shared

_TABLE = shared("moved-seeds")
"""From a host to the first seed that led there."""


def note_moved_seed(writes: Writes, seed: str, host: str) -> None:
    writes.claim(_TABLE, host.encode(), seed.encode())


def read_moved_seeds(tables: Tables, most: int) -> tuple[list[tuple[str, str]], int]:
    """Returns up to `most` seeds, each with the host that it led to, and the number of all such hosts."""
    some = sorted((seed.decode(), host.decode()) for host, seed in islice(tables.items(_TABLE), most))
    return some, tables.size(_TABLE) if some else 0
