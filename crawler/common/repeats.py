"""Lets a feature decide for the pipeline `drop_repeats`, which by itself knows only the current crawl."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

RepeatJudge = Callable[[dict[str, Any], str, Callable[[str], bool]], bool]
"""Gets an item, the digest of its values and the spider's `first_time`, and tells whether to keep the item."""

repeat_judge: ContextVar[RepeatJudge] = ContextVar(
    "repeat_judge", default=lambda item, digest, first_time: first_time(digest)
)
