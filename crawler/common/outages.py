"""Tells an outage, which waiting may mend, from an error that will never pass.

Errors are known by their classes' names and their codes, since a spider may use any driver and none is imported here.
"""

import re

from ...settings.errors import Error, Unavailable

DOUBTFUL_TRIES = 6
"""How often a batch is tried again after an error that may or may not pass. The waits add up to half a minute."""

# SQL drivers share the first three names, and so do Django and SQLAlchemy.
_DATABASE_ERRORS = {"DatabaseError", "InterfaceError", "OperationalError", "PyMongoError", "DocumentTooLarge"}
_ITEM_ERRORS = {"DataError", "IntegrityError", "DuplicateKeyError", "DocumentTooLarge"}
_CONNECTION_ERRORS = {"InterfaceError", "OperationalError", "ConnectionFailure", "ConnectionError", "TimeoutError"}

# SQLITE_BUSY, LOCKED, NOMEM, IOERR, FULL and PROTOCOL.
_SQLITE_OUTAGES = {5, 6, 7, 10, 13, 15}
# A lost connection, a conflict or deadlock, no room, a lock, a shutdown or time-out, and a disk error.
_SQLSTATE_OUTAGES = re.compile(r"08|40(?!002)|53(?!400)|55P03|57|580")
# Hosts that are unreachable, shutting down or no longer primary; locks, conflicts and time-outs; a full disk or quota.
_MONGODB_OUTAGES = {6, 7, 24, 46, 50, 64, 89, 91, 112, 189, 262, 9001, 10107, 11600, 11602, 12501, 13435, 13436, 14031}
_MYSQL_DRIVERS = ("pymysql", "MySQLdb", "mysql")
# A full disk, too many connections, a shutdown, a lock, a deadlock, a killed query, and failed or lost connections.
_MYSQL_OUTAGES = {1021, 1040, 1047, 1053, 1114, 1203, 1205, 1213, 1317, 1927}
_MYSQL_OUTAGES |= {1158, 1159, 1160, 1161, 2002, 2003, 2005, 2006, 2013, 4031}
# A closed connection, and a server or a transaction that is read-only.
_MYSQL_DOUBTFUL = {0, 2055, 1290, 1792, 1836}

# A connection that was refused has no code, only words. PgBouncer gives all its errors this one code.
_POOLER_SQLSTATE = "08P01"
_REFUSED = re.compile(
    r"authentication failed|no password supplied|pg_hba\.conf|does not exist|no such (database|user)|denied"
    r"|not permitted|not allowed|invalid \w+ (value|option|number)|unsupported startup parameter|certificate"
    r"|does not support SSL|SSL required|unknown (database|column)|login (failed|rejected)",
    re.IGNORECASE,
)
_CLOSED = re.compile(r"(connection|cursor) (is|already) closed")
# How pymongo reports that DNS gave no answer for a +srv URL.
_NO_DNS = re.compile(r"resolution lifetime expired|nameservers failed")


class Doubtful(Unavailable):
    """A database takes no writes, or a connection to it is closed. After a failover that passes; otherwise not."""


def _class_names(error: BaseException) -> set[str]:
    return {kind.__name__ for kind in type(error).__mro__}


def is_database_error(error: BaseException) -> bool:
    """Whether a database driver raised the error, or Django or SQLAlchemy on a driver's behalf."""
    return not _DATABASE_ERRORS.isdisjoint(_class_names(error))


def is_database_trouble(error: BaseException) -> bool:
    """Whether it is a database's error that any item would meet, and not one about a single item's values."""
    return is_database_error(error) and _ITEM_ERRORS.isdisjoint(_class_names(error))


def mongodb_faults(error: BaseException) -> list[dict[str, object]]:
    """Returns the server's own reports in a pymongo error, each with a `code` and an `errmsg`."""
    details = getattr(error, "details", None)
    if not isinstance(details, dict):
        return []
    return [*details.get("writeErrors", ()), *details.get("writeConcernErrors", ())] or [details]


def classify(error: BaseException) -> type[Error]:
    """Returns Unavailable if waiting may mend the error, Doubtful if only a short wait can, and otherwise Error."""
    if isinstance(error, Unavailable):
        return type(error)
    is_disconnected = getattr(error, "connection_invalidated", False)
    # Django and SQLAlchemy wrap the driver's error, which has the code.
    while is_database_error(error) and error.__cause__ and is_database_error(error.__cause__):
        error = error.__cause__
    names, text = _class_names(error), str(error) if is_database_error(error) else ""
    sqlstate = getattr(error, "sqlstate", None) or getattr(error, "pgcode", None)
    driver = type(error).__module__.partition(".")[0]
    mysql_code = error.args[0] if driver in _MYSQL_DRIVERS and error.args else None
    if sqlstate == "25006" or "NotPrimaryError" in names or mysql_code in _MYSQL_DOUBTFUL or _CLOSED.search(text):
        return Doubtful
    if driver == "sqlite3":
        may_pass = getattr(error, "sqlite_errorcode", 0) & 0xFF in _SQLITE_OUTAGES
    elif isinstance(mysql_code, int):
        may_pass = mysql_code in _MYSQL_OUTAGES and "certificate" not in text
    elif sqlstate and sqlstate != _POOLER_SQLSTATE:
        may_pass = bool(_SQLSTATE_OUTAGES.match(str(sqlstate)))
    elif "PyMongoError" in names and "ConnectionFailure" not in names:
        codes = {fault.get("code") for fault in mongodb_faults(error)}
        may_pass = bool(codes & _MONGODB_OUTAGES or getattr(error, "timeout", False) or _NO_DNS.search(text))
    else:
        # redis-py's AuthenticationError is a ConnectionError.
        is_refused = "AuthenticationError" in names or _REFUSED.search(text)
        may_pass = bool(is_disconnected or names & _CONNECTION_ERRORS) and not is_refused
    return Unavailable if may_pass else Error


def is_outage(error: BaseException, tries: int = 0) -> bool:
    """Whether to wait and try again, when the same work has failed `tries` times before."""
    kind = classify(error)
    return tries < DOUBTFUL_TRIES if kind is Doubtful else kind is not Error
