"""For unit tests of spiders: no network, and no Redis."""

import mimetypes
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from urllib3 import HTTPHeaderDict

from .crawler.common.clock import timestamp
from .crawler.request import Request
from .crawler.response import Response
from .crawler.urls.seed import parse_seed

__all__ = ["response"]


def response(
    url: str,
    body: str | bytes | os.PathLike[str] = "",
    *,
    status: int = 200,
    headers: Mapping[str, str] | None = None,
    meta: Mapping[str, Any] | None = None,
    depth: int = 0,
) -> Response:
    """A response as a spider would get it. `body` is the page itself, or a `Path` to a file that holds it.

    It is HTML unless `headers` give another Content-Type, or the file's name does. Text is sent as UTF-8.
    """
    fields = HTTPHeaderDict(headers or {})
    by_name = mimetypes.guess_type(body)[0] if isinstance(body, os.PathLike) else None
    fields.setdefault("Content-Type", by_name or "text/html")
    if isinstance(body, str):
        fields["Content-Type"] = f"{fields['Content-Type'].partition(';')[0]}; charset=utf-8"
        body = body.encode()
    made = Response(
        Request(parse_seed(url), meta=meta),
        status,
        fields,
        body if isinstance(body, bytes) else Path(body).read_bytes(),
    )
    made.depth, made.fetched_at = depth, timestamp()
    return made
