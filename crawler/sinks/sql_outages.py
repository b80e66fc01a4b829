"""Tells an SQL database's passing trouble from what waiting will not mend."""

import re
import sqlite3

from sqlalchemy import exc

_SQLITE = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_NOMEM,
    sqlite3.SQLITE_PROTOCOL,
}
# Connection lost, read-only during a failover, deadlock, out of room, locked, shut down, disk error.
_SQLSTATES = ("08", "25006", "40", "53", "55P03", "57", "58")
# libpq gives no SQLSTATE for a connection that it could not make, only words.
_REFUSED = re.compile(
    r"authentication failed|no password supplied|pg_hba\.conf|does not exist|permission denied|not permitted"
    r"|invalid \w+ (value|option)|certificate|does not support SSL|access denied|unknown database|login failed",
    re.IGNORECASE,
)


def is_outage(error: exc.SQLAlchemyError) -> bool:
    if not isinstance(error, exc.DBAPIError):
        return isinstance(error, exc.TimeoutError)
    if code := getattr(error.orig, "sqlite_errorcode", None):
        return code & 0xFF in _SQLITE
    if state := getattr(error.orig, "sqlstate", None):
        return str(state).startswith(_SQLSTATES)
    lost = error.connection_invalidated or isinstance(error, exc.OperationalError)
    return lost and not _REFUSED.search(str(error.orig))
