"""Leaves alone the links that would end the session of a crawl with `[login]` or `--cookies`, or act in its name."""

import re

from ....settings.spec import Spec
from ...parsing.media import is_html
from ...request import Request
from ...urls.resolve import resolve, split
from ..base import Feature
from ..logged_out import without_slugs
from ..points import Fetch, Page

_LOGOUT = (
    r"log[-_ ]?(?:me[-_ ])?o(?:ut|ff)|sign[-_ ]?out|abmelden|ausloggen|(?:se )?d[eé]connecter|d[eé]connexion"
    r"|cerrar[-_ ]?sesi[oó]n|uitloggen"
)
# The patterns are compiled when they are first used, since most crawls never need them.
_IN_URL = rf"(?i)(?:(?<![a-z])|user|do)(?:{_LOGOUT}|end[-_]?session|sessions?/(?:destroy|end))(?![a-z])"
# These do not make a title of a name such as /my-account-log-out.
_WHOSE = r"(?i)(?<![a-z])(?:my|(?:user|account|member|customer)s?)[-_+]"
_AS_LABEL = rf"(?i)\W*(?:{_LOGOUT})\W*(?:[(\[].*)?"
_ACTION = r"(?i)[?&](?:action|do|op|cmd|task)=(?!view|show|list|download|export)"
_FORGERY_TOKEN = r"(?i)[?&](?:token|\w*nonce|\w*[cx]srf\w*|authenticity_token|sectok|sesskey)="
_REASON, _DETAIL = "login", "it would log the crawl out"


def is_logout_url(url: str) -> bool:
    """Tells whether a URL's path or query says that it logs out. An article such as /how-to-log-out-safely does not."""
    return bool(re.search(_IN_URL, without_slugs(re.sub(_WHOSE, "", split(url)[1]))))


def is_action_url(url: str) -> bool:
    """Tells whether a URL names an action and has a token against forgery, as a link that deletes or reverts does."""
    return bool(re.search(_FORGERY_TOKEN, url) and re.search(_ACTION, url))


class LogoutLinks(Feature):
    @staticmethod
    def is_on(spec: Spec) -> bool:
        return spec.login is not None or spec.cookies is not None

    def before_request(self, fetch: Fetch) -> None:
        """Goes by the URL, wherever that came from: a link, a redirect, a sitemap or an earlier crawl."""
        request = fetch.entry.request
        if request.method == "GET" and is_logout_url(request.url):
            fetch.result.end("skipped", _REASON, _DETAIL)
        elif request.method == "GET" and fetch.entry.parent and not request.callback and is_action_url(request.url):
            fetch.result.end("skipped", _REASON, "it has an action and a token, so it would change something as you")

    def after_parse(self, page: Page) -> None:
        """Goes by what a link says, since its URL may say nothing."""
        if not (page.follows_links and is_html(page.response.headers) and (urls := _labelled_links(page))):
            return
        found = {*page.urls, *(request.url for request in page.requests if request.method == "GET")}
        page.urls = [url for url in page.urls if url not in urls]
        page.requests = [request for request in page.requests if request.method != "GET" or request.url not in urls]
        for url in urls & found:
            page.links.skip(page.entry.child(Request(url), page.response.url), _REASON, _DETAIL)


def _labelled_links(page: Page) -> set[str]:
    urls, response = set(), page.response
    for link in response.selector.root.iterfind(".//a[@href]"):
        labels = (" ".join(link.text_content().split()), link.get("title", ""), link.get("aria-label", ""))
        if any(len(label) < 80 and re.fullmatch(_AS_LABEL, label) for label in labels):
            urls.add(resolve(response.urljoin(link.get("href"))))
    # A script handles a link that leads to its own page.
    return {url for url in urls if url and url != response.url}
