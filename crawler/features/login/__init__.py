"""`[login]`: logs in before any other request, and again whenever the session ends.

`LogIn` keeps pages back while there is no session, and has one slot of the fleet get one. `SessionCheck` looks at each
answer for signs that the session has ended. They meet in the `Session`, which is one record for the whole crawl.
"""

from .checking import SessionCheck
from .logging_in import LogIn
from .logout_links import LogoutLinks

__all__ = ["LogIn", "LogoutLinks", "SessionCheck"]
