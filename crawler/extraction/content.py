"""The fields that `--extract` adds to a page's items."""

from collections.abc import Sequence
from typing import Any

from ..response import Response, is_document, rendered


def content_fields(response: Response, fields: Sequence[str], main: bool = False) -> dict[str, Any]:
    """Returns the page's `text`, `markdown`, `links`, `html` and `metadata`: those that `fields` names, in order."""
    content: dict[str, Any] = {}
    if "html" in fields:
        content["html"] = None if is_document(response) else response.text
    if "links" in fields:
        content["links"] = response.links
    if "metadata" in fields:
        content["metadata"] = response.metadata
    if "text" in fields or "markdown" in fields:
        content |= rendered(response, fields, main)
    return {field: content[field] for field in fields}
