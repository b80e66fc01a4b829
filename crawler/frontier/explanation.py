"""The answer to the question of what became of a URL."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Explanation:
    """What became of a URL, and why. Under Bloom dedup it may not be `certain`."""

    url: str
    outcome: Literal["stored", "queued", "redirected", "failed", "skipped", "unseen"]
    reason: str | None = None
    target: str | None = None
    """Where it redirected."""
    detail: str | None = None
    certain: bool = True
