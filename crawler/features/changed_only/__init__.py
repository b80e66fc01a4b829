"""`--changed-only`: stores only what is new, changed or gone since the last crawl of the same name.

`feature` compares pages and `items` their items. Under `--key`, `gone` works out what is no longer there, from the
links that `links` notes. `budget` makes the limits on pages count what the name holds already.
"""

from .budget import HeldPagesBudget
from .feature import ChangedOnly, forget

__all__ = ["ChangedOnly", "HeldPagesBudget", "forget"]
