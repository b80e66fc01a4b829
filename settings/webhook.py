"""A webhook's URL and secret. No error repeats either, since a URL may hold a token too."""

import base64
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import BeforeValidator

from .secrets import PLACEHOLDER


def check_url(url: Any) -> str:
    if isinstance(url, str) and PLACEHOLDER.match(url.strip()):
        return url.strip()
    try:
        parts = urlsplit(PLACEHOLDER.sub("1", url.strip()))
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and " " not in parts.netloc:
            return str(url.strip())
    except (AttributeError, TypeError, ValueError):
        pass
    raise ValueError("it must be a URL that starts with http:// or https://")


def signing_key(secret: str) -> bytes:
    """Decodes a secret as the Standard Webhooks libraries do, but passes over no character that is not base64."""
    text = secret.strip().removeprefix("whsec_").rstrip("=")
    try:
        if key := base64.b64decode(text + "=" * (-len(text) % 4), validate=True):
            return key
    except ValueError:
        pass
    raise ValueError("a secret is whsec_ and a key in base64; to make one: echo whsec_$(openssl rand -base64 32)")


def _check_secret(secret: Any) -> str:
    text = secret.strip() if isinstance(secret, str) else ""
    if not PLACEHOLDER.search(text):
        signing_key(text)
    return text


WebhookUrl = Annotated[str, BeforeValidator(check_url)]
WebhookSecret = Annotated[str, BeforeValidator(_check_secret)]
