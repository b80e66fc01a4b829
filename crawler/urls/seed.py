"""What counts as a seed: an http(s) URL, or a host name that can be nothing else."""

import functools
import re

from publicsuffixlist import PublicSuffixList

from ...settings.errors import BadInput
from ...settings.secrets import redact
from .resolve import resolve
from .routes import resolve_with_route
from .traps import MAX_URL_LENGTH

# Browsers allow a comma or a quote in a host. In a seed, it is the next cell of a row.
_HTTP = re.compile(r"""https?://(?:[^/?#@\s]*@)?[^/?#\s,;|"'<>]+(?:[/?#]|$)""", re.IGNORECASE)
_BARE = re.compile(
    r"(?:localhost|\d{1,3}(?:\.\d{1,3}){3}|\[[\da-f:.]+\]|(?P<name>(?:[^\s!-,./:-@\[-^`{-~]+\.)+(?P<tld>[^\s!-,./:-@]+))\.?)"
    r"(?P<port>:\d+)?(?:[/?#]|$)",
    re.IGNORECASE,
)
_MORE_THAN_A_URL = re.compile(r"[\t\n]|[,;|/]\s|/[,;|]https?://|\s(?:https?://|www\.|[-#|]\s)", re.IGNORECASE)
# The last four are invisible, and come along when a URL is copied from a page or a document.
_PADDING = " \t\r\n\xa0\u3000\u200b\u200e\u200f\ufeff"
_UNLISTED_TLDS = frozenset({"corp", "example", "home", "internal", "invalid", "lan", "local", "localhost", "test"})


def parse_seed(text: str) -> str:
    """Returns the URL that `text` stands for. A bare host name, with any port and path, is taken as https.

    A hash route is kept, for the crawl to drop unless it follows those.
    """
    seed = text.strip(_PADDING)
    if (url := seed_url(seed)) is None:
        shown = redact(seed[:2000])
        raise BadInput(f"{shown[:80] + '...' * (len(shown) > 80)!r} {_why_refused(seed)}")
    return url


def seed_url(text: str) -> str | None:
    """Works like `parse_seed`, but returns None instead of raising."""
    text = text.strip(_PADDING)
    if len(text) > MAX_URL_LENGTH or _MORE_THAN_A_URL.search(text):
        return None
    if not _HTTP.match(text):
        bare = _BARE.match(text)
        if not bare or (bare["name"] and not _is_host(bare)):
            return None
        text = f"https://{text}"
    url = resolve_with_route(text)
    return url if url and len(url) <= MAX_URL_LENGTH else None


def _is_host(bare: re.Match[str]) -> bool:
    """Tells `example.org` from `john.smith`, `urls.txt` and `3.14`."""
    if bare["port"]:
        return not bare["tld"].isdigit()
    # A few top-level domains, such as za, are on the list only with their second level.
    return _is_known_tld(bare["tld"].lower()) or _suffixes().publicsuffix(bare["name"]) is not None


@functools.lru_cache(maxsize=4096)
def _is_known_tld(label: str) -> bool:
    return label in _UNLISTED_TLDS or _suffixes().publicsuffix(label) is not None


@functools.cache
def _suffixes() -> PublicSuffixList:
    return PublicSuffixList(accept_unknown=False, only_icann=True)


def _why_refused(text: str) -> str:
    if len(text) > MAX_URL_LENGTH or len(resolve(text) or "") > MAX_URL_LENGTH:
        return f"is longer than the limit of {MAX_URL_LENGTH} characters"
    if re.match(r"https?:", text, re.IGNORECASE):
        return "holds more than a URL" if _MORE_THAN_A_URL.search(text) else "is not a valid URL"
    if re.match(r"[a-z][a-z\d+-]*:/|(mailto|tel|data|javascript):", text, re.IGNORECASE):
        return "is not an http or https URL"
    if re.fullmatch(r"[^\s@/]+@[^\s@/]+", text):
        return "is an e-mail address, not a URL"
    return "is no URL or known host name; write it in full, as in https://example.org/"
