"""Keeps the workers' secrets from a caller of the API, who could have them sent to a server of their own."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ....crawler.frontier.client import RedisClient
from ....crawler.frontier.options import StoredOptions, layered, with_secrets
from ....settings.errors import BadInput, Error
from ....settings.secrets import PLACEHOLDER

MAX_DEPTH = 64

_TO_PAGES = ["actions", "header", "user_agent"]
"""The options that the server of a seed, or of any page, gets to see."""
_TO_SITES = [*_TO_PAGES, "domains", "login"]
_CHOOSE_PAGES = ("seeds", "persistent", "scope", "check_links", "assets", "download", "login")
_CHOOSE_THE_ROUTE = ("proxy", "domains", "insecure", "actions")


def refuse_secrets(key: str, value: Any) -> None:
    # A URL's parser drops tabs and line breaks.
    if any(PLACEHOLDER.search(re.sub(r"[\t\r\n]", "", text)) for text in _texts_in(value)):
        raise BadInput(f"{key}: the HTTP API takes no ${{NAME}}, which stands for a secret of the workers")


def _texts_in(value: Any, depth: int = 1) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        if depth >= MAX_DEPTH:
            raise BadInput(f"the body is nested more than {MAX_DEPTH} levels deep")
        for part in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from _texts_in(part, depth + 1)


def exposed_by(keywords: Mapping[str, Any]) -> list[str]:
    """Returns the options that a caller with these keywords could read. A worker checks them against the spider's."""
    if any(map(keywords.get, _CHOOSE_THE_ROUTE)):
        return _TO_SITES
    return _TO_PAGES if any(map(keywords.get, _CHOOSE_PAGES)) else []


def check_may_add(redis: RedisClient, crawl_id: str) -> None:
    """Refuses more seeds for a crawl that would send a secret to them."""
    is_opened, options = redis.crawl_record(crawl_id).get("opened"), StoredOptions.read(redis, crawl_id)
    if names := with_secrets(layered(options.from_spider, options.given), _TO_PAGES):
        raise BadInput(f"seeds: the crawl's {names[0]} has a secret of the workers, so add them with celeriac add")
    if options.given.get("spider") and not (is_opened or options.exposed):
        raise Error("no worker has opened the crawl yet, so its spider's options are unknown; ask again")
