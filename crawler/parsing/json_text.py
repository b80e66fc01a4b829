"""JSON as sites write it."""

import json
import re
from typing import Any

_ESCAPE = re.compile(r"\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f]..))", re.IGNORECASE)


def without_half_pairs(text: str) -> str:
    """A string that was cut inside an emoji ends in half a surrogate pair, which no output could hold."""
    if "\\ud" not in text and "\\uD" not in text:
        return text
    return _ESCAPE.sub(lambda escape: "\ufffd" if escape[1] else escape[0], text)


def load_json(text: str) -> Any:
    """It takes line breaks inside strings, and NaN."""
    try:
        return json.loads(without_half_pairs(text), strict=False, parse_constant=lambda _: None)
    except RecursionError:
        raise ValueError("nested too deeply") from None
