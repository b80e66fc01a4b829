"""Checks an output target as the user typed it, and finds its sink.

Libraries are imported where a target first needs them, so that a crawl to a local file loads none.
"""

import re
from collections.abc import Callable, Sequence
from importlib.metadata import entry_points
from importlib.util import find_spec

from ...settings.errors import BadInput, missing_extra, near_miss
from ...settings.secrets import redact
from ...settings.spec import DEFAULT_TABLE, Spec
from .formats import Warc, format_of
from .keys import KeyedSink
from .protocol import Sink
from .targets import check_local, check_remote, file_systems, scheme_of

_GROUP = "celeriac.sinks"
MONGODB = ("mongodb", "mongodb+srv")
_SQL = ("sqlite", "postgresql", "postgres", "mysql", "mariadb", "mssql", "oracle")

_registered: dict[str, Callable[[str], Sink]] = {}


def register_sink(key: str, factory: Callable[[str], Sink]) -> None:
    """Has workers write each output whose URL scheme is `key` to `factory(url)`."""
    if not re.fullmatch(r"[A-Za-z][\w+.-]*", key):
        raise BadInput(f"a sink's key is a URL scheme such as 'kafka', not {key!r}")
    _registered[key.lower()] = factory


def is_file(target: str) -> bool:
    """Whether the command that follows the crawl writes `target`. Workers write the rest."""
    scheme = scheme_of(target)
    if scheme in _registered or is_database(scheme):
        return False
    return scheme in ("", "file") or scheme in file_systems()


def is_archive(target: str) -> bool:
    return format_of(target) is Warc and is_file(target)


def keeps_responses(spec: Spec) -> bool:
    """Whether a crawl puts its requests and responses in the item log, from which an archive is written."""
    return spec.assets or any(map(is_archive, spec.output))


def check_target(target: str) -> str:
    """Returns `target` in a form that means the same in any working directory, or raises BadInput."""
    scheme = scheme_of(target)
    if is_file(target):
        if scheme in ("", "file", "local"):
            return check_local(target.partition("://")[2] if scheme else target)
        return check_remote(target)
    target = scheme + target[target.index("://") :]
    if _registered_sink(scheme):
        return target
    if scheme in MONGODB:
        _require_pymongo()
        from .mongodb import check_mongodb

        return check_mongodb(target)
    _require_dialect(target)
    from .sql_url import check_sql

    return check_sql(target)


def open_database(target: str, table: str = DEFAULT_TABLE, key: Sequence[str] = ()) -> Sink:
    """Opens a checked target that is no file, with this process's secrets filled in."""
    sink = _open(target, table)
    return KeyedSink(sink, key) if key else sink


def _open(target: str, table: str) -> Sink:
    from .logins import fill_url

    scheme = scheme_of(target)
    if factory := _registered_sink(scheme):
        return factory(fill_url(target))
    if scheme in MONGODB:
        _require_pymongo()
        from .mongodb import MongoSink

        return MongoSink(target, table)
    _require_dialect(target)
    from .sql import SqlSink

    return SqlSink(target, table)


def is_database(scheme: str) -> bool:
    return scheme in MONGODB or scheme.partition("+")[0] in _SQL


def _registered_sink(scheme: str) -> Callable[[str], Sink] | None:
    if scheme not in _registered and not is_database(scheme):
        for point in entry_points(group=_GROUP, name=scheme):
            try:
                _registered[scheme] = point.load()
            except Exception as error:
                raise BadInput(f"the {scheme!r} sink, {point.value}, cannot be loaded: {error!r}") from error
    return _registered.get(scheme)


def _require_pymongo() -> None:
    if not find_spec("pymongo"):
        raise missing_extra("MongoDB output", "mongodb")


def _require_dialect(target: str) -> None:
    scheme = scheme_of(target)
    if is_database(scheme) or entry_points(group="sqlalchemy.dialects", name=scheme.replace("+", ".")):
        return
    known = {*_SQL, *MONGODB, *_registered, *entry_points(group=_GROUP).names, *file_systems()}
    hint = near_miss(scheme, known) or "; add one with celeriac.register_sink"
    raise BadInput(f"no output has the scheme {scheme!r}, in {redact(target)}{hint}")
