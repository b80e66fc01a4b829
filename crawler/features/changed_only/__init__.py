"""`--changed-only`: stores only what is new, changed or gone since the last crawl of the same name.

`feature` compares pages, `items` their items and `files` downloads. Under `--key`, `gone` works out what is no longer
there, from the links that `links` notes. `budget` makes the limits on pages count what the name holds already.
"""

from .budget import HeldPagesBudget
from .feature import ChangedOnly, forget
from .files import change_of_file

__all__ = ["ChangedOnly", "HeldPagesBudget", "change_of_file", "forget"]
