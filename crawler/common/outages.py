"""Tells an outage, which waiting may mend, from an error that will never pass."""

from ...settings.errors import Unavailable
from .sql_codes import is_transient

# Every database driver has these, and so have Django and SQLAlchemy.
_DATABASE_OUTAGES = {"OperationalError", "InterfaceError"}


def _kinds(error: BaseException) -> set[str]:
    return {kind.__name__ for kind in type(error).__mro__}


def is_database_outage(error: BaseException) -> bool:
    """A missing table, or a value too long for its index, comes as an OperationalError too."""
    is_lasting = False in (is_transient(error), is_transient(error.__cause__))
    return not is_lasting and not _DATABASE_OUTAGES.isdisjoint(_kinds(error))


def is_outage(error: BaseException) -> bool:
    """Whether waiting may mend it. requests and redis-py each have a ConnectionError of their own."""
    is_network = isinstance(error, Unavailable | TimeoutError) or "ConnectionError" in _kinds(error)
    return is_network or is_database_outage(error)
