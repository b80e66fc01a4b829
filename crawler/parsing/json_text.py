"""Parses JSON leniently, since sites often send it slightly broken."""

import json
import re
from typing import Any

_ESCAPE = re.compile(r"\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f]..))", re.IGNORECASE)


def replace_lone_surrogates(text: str) -> str:
    """Replaces lone surrogate escapes, which a string cut inside an emoji ends in and which no output could hold."""
    if "\\ud" not in text and "\\uD" not in text:
        return text
    return _ESCAPE.sub(lambda escape: "\ufffd" if escape[1] else escape[0], text)


def load_json(text: str) -> Any:
    """Parses JSON, allowing line breaks inside strings and reading NaN as None."""
    try:
        return json.loads(replace_lone_surrogates(text), strict=False, parse_constant=lambda _: None)
    except RecursionError:
        raise ValueError("nested too deeply") from None
