"""The OpenAPI document, which is made from the routes' signatures and the options' own declaration."""

import inspect
from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from ....settings import VERSION
from . import ROUTES
from .new_crawl import NewCrawl, new_crawl_model
from .route import CsvFile, Route

_NAME = {
    "name": "name",
    "in": "path",
    "required": True,
    "description": "A schedule's name; a crawl's id, or a name for its latest crawl.",
    "schema": {"type": "string"},
}


@dataclass(frozen=True)
class Refusal:
    error: str


def document(url_prefix: str | None) -> dict[str, Any]:
    return {
        "openapi": "3.1.0",
        "info": {"title": "celeriac", "version": VERSION},
        "servers": [{"url": f"/{(url_prefix or '').strip('/')}"}],
        "security": [{"login": []}],
        **_paths_and_components(),
    }


@cache
def _paths_and_components() -> dict[str, Any]:
    used: set[Any] = {route.types.get(part) for route in ROUTES for part in ("body", "return")} - {None, CsvFile}
    adapters = {kind: TypeAdapter[Any](new_crawl_model() if kind is NewCrawl else kind) for kind in [*used, Refusal]}
    references, definitions = TypeAdapter.json_schemas(
        [(kind, "validation", adapter) for kind, adapter in adapters.items()],
        ref_template="#/components/schemas/{model}",
    )
    contents = {kind: {"application/json": {"schema": schema}} for (kind, _), schema in references.items()}
    contents[CsvFile] = {"text/csv": {"schema": {"type": "string"}}}
    paths: dict[str, Any] = {}
    for route in ROUTES:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, contents)
    logins = {"login": {"type": "http", "scheme": "basic"}}
    return {"paths": paths, "components": {"schemas": definitions["$defs"], "securitySchemes": logins}}


def _operation(route: Route, contents: dict[Any, Any]) -> dict[str, Any]:
    types = route.types
    query = types["query"].model_json_schema() if "query" in types else {}
    parameters = [
        {"name": name, "in": "query", "required": name in query.get("required", ()), "schema": schema}
        for name, schema in query.get("properties", {}).items()
    ]
    return {
        "operationId": route.function.__name__,
        "summary": inspect.getdoc(route.function),
        "parameters": [_NAME] * ("{name}" in route.path) + parameters,
        **({"requestBody": {"content": contents[types["body"]]}} if "body" in types else {}),
        "responses": {
            str(route.status): {"description": "Success.", "content": contents[types["return"]]},
            "default": {"description": "What was wrong.", "content": contents[Refusal]},
        },
    }
