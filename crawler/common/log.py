"""The log: one line for each event that an operator cares about."""

import json
import logging
import re

from ...settings.secrets import redact

_logger = logging.getLogger("celeriac")


def _quoted(text: str) -> str:
    return text if re.fullmatch(r"[\w.:/@+-]+", text, re.ASCII) else json.dumps(text)


def log(action: str, level: int = logging.INFO, traceback: str | None = None, /, **fields: object) -> None:
    """Writes `action=... key=value`, and below it any traceback, indented.

    The record also has `action` and `fields` attributes, for structured handlers.
    """
    if _logger.isEnabledFor(level):
        safe = {
            name: value if isinstance(value, int | float) else redact(str(value))
            for name, value in fields.items()
            if value is not None
        }
        pairs = "".join(f" {name}={_quoted(str(value))}" for name, value in safe.items())
        pairs += "".join(f"\n    {line}" for line in (traceback or "").splitlines())
        _logger.log(level, "action=%s%s", action, pairs, extra={"action": action, "fields": safe})
