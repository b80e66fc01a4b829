"""The pages that were stored with no item, so that `explain` can say so. Each takes ten bytes."""

from .payloads import Result
from .tables import Tables, Writes

_TABLE = "itemless"


def itemless_writes(results: list[Result]) -> Writes:
    """Returns the writes that note those of a batch's pages."""
    writes = Writes()
    for result in results:
        if result.outcome.page and not result.items:
            writes.pack(_TABLE, result.outcome.fingerprint)
    return writes


def is_itemless(tables: Tables, fingerprint: bytes) -> bool:
    return bool(tables.get_packed(_TABLE, [fingerprint]))
