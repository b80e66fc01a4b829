"""Makes a parsel selector of a body. Importing this loads lxml, which a plain crawl never needs."""

from weakref import WeakKeyDictionary

from lxml.etree import strip_tags
from lxml.html import HtmlElement
from parsel import Selector

SOURCES: WeakKeyDictionary[Selector, str] = WeakKeyDictionary()
"""The HTML that each page's selector was made of, for what the tree does not tell."""
_WRAPPER = "celeriac-stray"


def selector_for(text: str, media_type: str | None, url: str) -> Selector:
    """Parses `text` as JSON or XML if its type says so, and otherwise as HTML."""
    kind = media_type or ""
    if kind.endswith(("/json", "+json")):
        return Selector(text, type="json")
    # As XML, XHTML's namespace would hide each element from a plain selector.
    if kind.endswith(("/xml", "+xml")) and kind != "application/xhtml+xml":
        return Selector(text, type="xml", base_url=url, huge_tree=True)
    selector = Selector(text, type="html", base_url=url, huge_tree=True)
    _move_trailing_markup(selector.root)
    SOURCES[selector] = text
    return selector


def _move_trailing_markup(root: HtmlElement) -> None:
    """Moves what follows `</html>` into the body, as a browser does. lxml leaves it beside the root, unseen by CSS."""
    strays = list(root.itersiblings("html"))
    if not strays:
        return
    body = root.find("body")
    parent = root if body is None else body
    for stray in strays:
        # Left as html and body elements, these would match selectors that mean the page's own.
        for wrapper in (stray, *stray.iterchildren("head", "body")):
            wrapper.tag = _WRAPPER
        parent.append(stray)
    strip_tags(parent, _WRAPPER)
