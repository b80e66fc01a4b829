"""Keeps passwords out of Redis, checkpoints, logs and errors."""

import os
import re

from .errors import BadInput

PLACEHOLDER = re.compile(r"\$\{(\w+)\}")
# A password may hold a slash, but `host:8080/@name` is a port and a path.
_PASSWORD = re.compile(r"(://(?![^/@\s]+:\d+/)[^/:@\s]*:)\S*(?=@)|([?&]\w*password=)[^&\s]*")


def fill(text: str) -> str:
    """Replaces each `${NAME}` with this process's CELERIAC_SECRET_NAME."""

    def secret(match: re.Match[str]) -> str:
        variable = f"CELERIAC_SECRET_{match[1]}"
        if variable not in os.environ:
            raise BadInput(f"{match[0]} has no value: set {variable} where the workers run")
        return os.environ[variable]

    return PLACEHOLDER.sub(secret, text)


def redact(text: str) -> str:
    """Hides the password of every URL in `text`, and the value of every secret."""
    values = filter(None, [os.environ[variable] for variable in os.environ if variable.startswith("CELERIAC_SECRET_")])
    # The longest first, since one secret may be a part of another.
    for value in sorted(values, key=len, reverse=True):
        text = text.replace(value, "***")
    return _PASSWORD.sub(lambda match: f"{match[1] or match[2]}***", text)
