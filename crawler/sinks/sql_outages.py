"""Tells an SQL database's passing trouble from what waiting will not mend."""

import re

from sqlalchemy import exc

from ..common.sql_codes import is_transient

# libpq gives no SQLSTATE for a connection that it could not make, only words.
_REFUSED = re.compile(
    r"authentication failed|no password supplied|pg_hba\.conf|does not exist|permission denied|not permitted"
    r"|invalid \w+ (value|option)|certificate|does not support SSL|access denied|unknown database|login failed",
    re.IGNORECASE,
)


def is_outage(error: exc.SQLAlchemyError) -> bool:
    if not isinstance(error, exc.DBAPIError):
        return isinstance(error, exc.TimeoutError)
    if (passes := is_transient(error.orig)) is not None:
        return passes
    lost = error.connection_invalidated or isinstance(error, exc.OperationalError)
    return lost and not _REFUSED.search(str(error.orig))
