"""System checks of the CELERIAC setting and of the project's spiders. None of them connects to anything."""

import difflib
from collections.abc import Iterator, Mapping
from typing import Any

from django.conf import settings
from django.core.checks import CheckMessage, Error, Warning

from ..settings.errors import BadInput
from ..settings.fleet import FleetSettings
from ..settings.keywords import Keywords

TAG = "celeriac"

_KEYS = [name.upper() for name in FleetSettings.model_fields]
_EXAMPLE = 'CELERIAC = {"REDIS_URL": "redis://localhost:6379/0"}'


def check_settings(**_: Any) -> list[CheckMessage]:
    values = getattr(settings, "CELERIAC", {})
    if not isinstance(values, Mapping):
        message = f"CELERIAC must be a dict, not {type(values).__name__}."
        return [Error(message, hint=f"Write {_EXAMPLE}.", id="celeriac.E001")]
    errors = [
        Error(f"CELERIAC has no key {key!r}.", hint=_hint_for(str(key)), id="celeriac.E002")
        for key in values
        if key not in _KEYS
    ]
    return [*(errors or _check_values()), *_check_misplaced_settings()]


def check_spiders(**_: Any) -> list[CheckMessage]:
    from ..crawler.spiders.discovery import registry

    if any(message.is_serious() for message in check_settings()):
        return []
    try:
        registry(FleetSettings.from_environment().spiders)
    except BadInput as error:
        return [Error(f"A worker could not start: {error}", id="celeriac.E004")]
    return []


def _hint_for(key: str) -> str:
    if key.lower() in Keywords.__annotations__:
        return f"{key.lower()} is an option of a crawl: give it when you start one, or in a spider's `options`."
    close = difflib.get_close_matches(key.upper().removeprefix("CELERIAC_"), _KEYS, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"The keys are {', '.join(_KEYS)}."


def _check_values() -> Iterator[CheckMessage]:
    from ..settings.celery_config import broker_config
    from ..settings.redis_url import read_address

    try:
        fleet = FleetSettings.from_environment()
        if fleet.redis_url:
            read_address(fleet.redis_url)
        if fleet.redis_url and fleet.broker_url:
            broker_config(fleet)
    except BadInput as error:
        key, colon, fault = str(error).partition(":")
        said = f"{key.upper()}{colon}{fault}" if key.upper() in _KEYS else error
        yield Error(f"CELERIAC, or a CELERIAC_ variable, is wrong: {said}", id="celeriac.E003")
        return
    if fleet.redis_url:
        yield from _check_caches(fleet.redis_url)
    else:
        hint = f"Write {_EXAMPLE}, or set the variable CELERIAC_REDIS_URL."
        yield Warning("No Redis is named, so celeriac.connect() will fail.", hint=hint, id="celeriac.W001")


def _check_misplaced_settings() -> Iterator[CheckMessage]:
    for key in _KEYS:
        if hasattr(settings, f"CELERIAC_{key}"):
            hint = f'Write CELERIAC = {{"{key}": ...}}.'
            yield Warning(f"The setting CELERIAC_{key} is not read.", hint=hint, id="celeriac.W002")


def _database_at(url: str) -> tuple[object, ...] | None:
    """Returns the host, port and database of a Redis URL, or None for any other text."""
    from redis.connection import parse_url

    try:
        parts: dict[str, Any] = dict(parse_url(url.strip()))
    except ValueError:
        return None
    host = parts.get("path") or parts.get("host", "localhost")
    return "localhost" if host in ("127.0.0.1", "::1") else host, parts.get("port", 6379), parts.get("db", 0)


def _check_caches(url: str) -> Iterator[CheckMessage]:
    for alias, cache in settings.CACHES.items():
        location = cache.get("LOCATION", "")
        places = location.replace(";", ",").split(",") if isinstance(location, str) else location
        if "redis" in str(cache.get("BACKEND")).lower() and _database_at(url) in map(_database_at, places):
            yield Warning(
                f"The cache {alias!r} is in celeriac's Redis database, so cache.clear() would delete every crawl.",
                hint="End one of the two URLs with another database number, such as /1.",
                id="celeriac.W003",
            )
