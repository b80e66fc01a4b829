"""What the default hooks make of a page."""

from collections.abc import Iterator, Mapping
from typing import Any

from ...settings.spec import Spec
from ..parsing.html import is_html
from ..response import Response
from .content import extracted
from .rules import Rules


class Extractor:
    def __init__(self, spec: Spec) -> None:
        self._rules = Rules(spec.rules) if spec.rules else None
        self._extract = spec.extract
        self._ignore_robots = spec.ignore_robots

    def can_read(self, headers: Mapping[str, str]) -> bool:
        if is_html(headers):
            return True
        return bool(self._rules and self._rules.reads_json) and "json" in headers.get("Content-Type", "").lower()

    def may_follow(self, response: Response) -> bool:
        return self._ignore_robots or not response.scanned.nofollow

    def links_of(self, response: Response) -> list[str]:
        return response.scanned.links if is_html(response.headers) else []

    def of(self, response: Response) -> Iterator[dict[str, Any]]:
        content = extracted(response, self._extract) if self._extract else {}
        if self._rules:
            yield from (content | item for item in self._rules.extract(response))
            return
        yield {
            "url": response.url,
            "status": response.status,
            "depth": response.depth,
            "parent": response.parent,
            "redirected_from": response.redirected_from,
            "content_type": response.content_type,
            "bytes": len(response.body),
            "title": response.scanned.title if is_html(response.headers) else None,
            "fetched_at": response.fetched_at,
            **content,
        }
