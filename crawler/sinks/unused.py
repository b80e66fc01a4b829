"""Warnings about what is asked of a crawl's outputs, and will have no effect."""

from collections.abc import Iterator
from urllib.parse import parse_qsl

from ...settings.errors import near_miss
from ...settings.secrets import PLACEHOLDER
from ...settings.spec import Spec
from .logins import query_of
from .registry import MONGODB, is_database, is_file
from .targets import TABLE_PARAMETERS, scheme_of

# SQLAlchemy passes these to `sqlite3.connect`, and with `uri` the rest to SQLite, which ignores what it does not know.
_SQLITE = {"timeout", "isolation_level", "detect_types", "check_same_thread", "cached_statements", "uri", "plugin"}
_SQLITE_URI = {"vfs", "mode", "modeof", "cache", "psow", "nolock", "immutable"}


def unused_by_outputs(spec: Spec) -> Iterator[str]:
    for target in spec.output:
        yield from unused_parameters(target)
    has_database = any(is_database(scheme_of(target)) for target in spec.output)
    if has_database and spec.changed_only and (spec.rules or spec.spider) and not spec.key:
        yield "without --key, --changed-only leaves a database's rows as they are when their items have left a page"
    if "table" in spec.model_fields_set and not has_database:
        yield "--table has no effect, since no output is an SQL database or MongoDB"
    if spec.key and not (spec.changed_only or spec.spider) and all(map(is_file, spec.output)):
        yield "--key has no effect on a file; it is for a database output, or for --changed-only"


def unused_parameters(target: str) -> Iterator[str]:
    """Yields a warning for each parameter of a checked target that is ignored. Other drivers refuse such a one."""
    scheme = scheme_of(target)
    given = dict(parse_qsl(query_of(target), keep_blank_values=True)) if is_database(scheme) else {}
    for name, value in given.items():
        hint = None
        if name.lower() in TABLE_PARAMETERS:
            hint = "; use --table"
        elif scheme in MONGODB:
            hint = _mongodb_hint(name, value)
        elif scheme.partition("+")[0] == "sqlite" and name not in _SQLITE:
            is_uri = given.get("uri", "").lower() in ("true", "yes", "on", "y", "t", "1")
            if name not in _SQLITE_URI:
                hint = near_miss(name, _SQLITE | _SQLITE_URI)
            elif not is_uri:
                hint = " without uri=true"
        if hint is not None:
            # The value is not shown, since it may be a secret.
            yield f"the parameter {name!r} of the {scheme} URL has no effect{hint}"


def _mongodb_hint(name: str, value: str) -> str | None:
    from pymongo.common import URI_OPTIONS_VALIDATOR_MAP as KNOWN
    from pymongo.errors import ConfigurationError

    if name.lower() not in KNOWN:
        return near_miss(name.lower(), KNOWN)
    try:
        # Secrets and files are the workers', which may be on other machines.
        if not (PLACEHOLDER.search(value) or name.lower().endswith("file")):
            KNOWN[name.lower()](name, value)
    except (ConfigurationError, TypeError, ValueError):
        return " with that value"
    return None
