"""The default behaviour of a spider's hooks."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ...settings.spec import Spec
from ..parsing.directives import Directives, read_directives
from ..parsing.media import is_html, may_be_pdf
from ..parsing.pdf import require_pdf_extra
from ..response import Response, is_document
from ..urls.resolve import resolve, split
from .content import content_fields


class Extractor:
    """Finds a page's items and links as a crawl's options say.

    `agent_for` returns the User-Agent that is sent to an origin. Without it, that is the spec's `user_agent`.
    """

    def __init__(self, spec: Spec, agent_for: Callable[[str], str] | None = None) -> None:
        self._rules = None
        if spec.rules:
            from .rules import Rules  # it imports lxml, which a crawl without selectors never needs

            self._rules = Rules(spec.rules)
        self.has_rules = bool(spec.rules)
        self._extract = [field for field in spec.extract if field != "screenshot"]  # a feature adds that one
        self._main_content = spec.main_content
        self.reads_documents = spec.documents
        if spec.documents:
            require_pdf_extra()
        self._obeys_nofollow = spec.obeys_nofollow
        self._agent_for = agent_for or (lambda origin: spec.user_agent)

    def can_read(self, headers: Mapping[str, str], url: str = "") -> bool:
        """Whether a body with these headers is HTML, a document that was asked for, or JSON that a rule reads."""
        if is_html(headers) or (self.reads_documents and may_be_pdf(headers, url)):
            return True
        return bool(self._rules and self._rules.reads_json) and "json" in headers.get("Content-Type", "").lower()

    def directives(self, response: Response) -> Directives:
        """Returns what the page's robots meta tags and headers ask of this crawl, even if it ignores robots."""
        # A response that a test or a middleware made may have any text for its URL.
        url = resolve(response.url)
        return read_directives(response.scanned.meta_tags, self._agent_for(split(url)[0]) if url else "celeriac")

    def may_follow(self, response: Response) -> bool:
        has_a_no = self._obeys_nofollow and any("no" in said.lower() for _, said in response.scanned.meta_tags)
        return not (has_a_no and self.directives(response).nofollow)

    def links_of(self, response: Response) -> list[str]:
        return response.scanned.links if is_html(response.headers) or is_document(response) else []

    def of(self, response: Response) -> Iterator[dict[str, Any]]:
        """Yields the items of the crawl's rules or, if it has none, one record of the page."""
        content = content_fields(response, self._extract, self._main_content) if self._extract else {}
        if "metadata" in content:  # a response does not know the crawl's user agent, which a page may address
            content["metadata"] = content["metadata"] | {"noindex": self.directives(response).noindex}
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
            "title": response.scanned.title,
            "fetched_at": response.fetched_at,
            **content,
        }
