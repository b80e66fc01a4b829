"""Checks a SQLAlchemy URL, and makes its engine."""

import re
from collections.abc import Mapping
from pathlib import Path

from sqlalchemy import URL, Engine, create_engine, make_url
from sqlalchemy.exc import ArgumentError, NoSuchModuleError

from ...settings.errors import BadInput, missing_extra
from ...settings.secrets import PLACEHOLDER
from .logins import fill_url, with_dummy_secrets
from .targets import TABLE_PARAMETERS, check_path, scheme_of

# How long, in seconds, a write waits for a connection or a lock before the database counts as unavailable.
TIMEOUT = 3

_LIBPQ = {"connect_timeout": TIMEOUT, "keepalives_idle": 5, "keepalives_interval": 1, "tcp_user_timeout": 10_000}
# By driver. The URL's own query wins.
_DEFAULTS: dict[str, Mapping[str, int | str]] = {
    "pysqlite": {"timeout": TIMEOUT},
    "psycopg": _LIBPQ | {"client_encoding": "utf8"},
    "psycopg2": _LIBPQ | {"client_encoding": "utf8"},
    "pymysql": {"connect_timeout": TIMEOUT},
    "mysqldb": {"connect_timeout": TIMEOUT},
}


def check_sql(target: str) -> str:
    url = _parse(with_dummy_secrets(target))
    return _check_sqlite(target) if url.get_backend_name() == "sqlite" else target


def engine_for(target: str) -> Engine:
    url = _parse(fill_url(target))
    defaults = {key: str(value) for key, value in _DEFAULTS.get(url.get_driver_name(), {}).items()}
    given = {name: value for name, value in url.query.items() if name.lower() not in TABLE_PARAMETERS}
    try:
        return create_engine(
            url.set(query={**defaults, **given}),
            pool_size=4,
            max_overflow=4,
            pool_timeout=TIMEOUT,
            pool_pre_ping=True,
            hide_parameters=True,
            # A prepared statement belongs to a session. Behind a pooler such as PgBouncer, its name may stand for
            # another client's statement, with other columns.
            connect_args={"prepare_threshold": None} if url.get_driver_name() == "psycopg" else {},
        )
    except (ArgumentError, TypeError, ValueError):
        raise BadInput(f"the {scheme_of(target)} URL has an option that its driver does not accept") from None


def _parse(text: str) -> URL:
    """Parses the URL and loads its driver. Errors do not quote it, since a malformed one cannot be redacted."""
    scheme = scheme_of(text)
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise BadInput(f"the {scheme} URL is malformed; write {scheme}://user:password@host:port/database") from None
    backend, _, driver = scheme.partition("+")
    if backend in ("postgres", "postgresql"):
        url = url.set(drivername=f"postgresql+{driver or 'psycopg'}")
    try:
        dialect = url.get_dialect()
        dialect.import_dbapi()
    except (NoSuchModuleError, ValueError):
        raise BadInput(f"SQLAlchemy has no driver {driver!r} for {backend}; did you mean '{backend}://'?") from None
    except ImportError as error:
        if url.drivername == "postgresql+psycopg":
            raise missing_extra("PostgreSQL output", "postgresql") from None
        raise BadInput(f"{scheme}:// needs its driver, {error.name or driver}: install that, or name another") from None
    if dialect.is_async:
        raise BadInput(f"{scheme} is an asyncio driver, which workers cannot use; write {backend}://")
    return url


def _check_sqlite(target: str) -> str:
    url = _parse(target)
    if url.host or url.username or url.database in (None, "", ":memory:"):
        raise BadInput("an SQLite output needs a file: sqlite:///relative.db, or sqlite:////absolute.db")
    name = str(url.database)
    if "uri" in url.query or PLACEHOLDER.match(name):
        return target
    path = Path(name).expanduser().absolute() if PLACEHOLDER.search(name) else check_path(name)
    rendered = url.set(database=str(path)).render_as_string()
    return re.sub(r"%24%7B(\w+)%7D", r"${\1}", rendered)
