"""What the fleet knows of a crawl's session. It changes by compare-and-set, so of all who notice a thing, one acts."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from ....settings.login import Login
from ....settings.spec import Spec
from ...frontier.packing import Record, decode, encode
from ...frontier.tables import Tables, shared
from ..base import Feature

NOTE = "session"
"""Names the note in which a request takes along the session that it was sent in."""
_TABLE, _KEY = shared("login"), b"session"


class Session(Record):
    number: int = 0
    """How many logins have succeeded."""
    is_live: bool = False
    cookies: dict[str, int] = {}
    """The domains that the logins went to, each with the version of its jar that has the session."""
    login_pages: list[str] = []
    """The URLs on the way to the form, without their queries."""
    witnesses: dict[str, str] = {}
    """By domain, a page that has worked in this session. Asking for it again shows whether the session lasts."""
    last_useful: int = 0
    """The number of the last session in which a page of the crawl was fetched."""
    has_unmarked_pages: bool = False
    """Whether a page has looked logged out although the session lasted. Such a look then proves nothing."""
    owner: str = ""
    busy_until: int = 0
    """The slot that is logging in, and the time by Redis's clock before which no other may begin."""
    tries: int = 0
    """The logins in a row that met trouble which may pass."""
    error: str | None = None
    """Why the crawl must stop. Nobody tries to log in until it has."""


class SessionStore:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self.now = tables.redis.home.now

    def _stored(self) -> bytes:
        return self._tables.get(_TABLE, [_KEY]).get(_KEY, b"")

    def read(self) -> Session:
        return _decoded(self._stored())

    def change(self, only_if: Callable[[Session], object], **fields: Any) -> Session:
        """Sets these fields unless the condition fails, and returns the session as it then is."""
        while only_if(session := _decoded(stored := self._stored())):
            changed = replace(session, **fields)
            if self._tables.swap(_TABLE, _KEY, stored, encode(changed)):
                return changed
        return session


class SessionFeature(Feature):
    """A feature that works with the fleet's session."""

    @staticmethod
    def is_on(spec: Spec) -> bool:
        return spec.login is not None

    @cached_property
    def _sessions(self) -> SessionStore:
        return SessionStore(self.tables)

    @property
    def _login(self) -> Login:
        assert self.crawl.spec.login
        return self.crawl.spec.login


def _decoded(stored: bytes) -> Session:
    return decode(stored, Session) if stored else Session()
