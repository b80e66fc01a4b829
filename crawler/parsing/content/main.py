"""Finds a page's own content among its menus, banners and footers.

What the page marks as no content goes first. In the rest, turbohtml's readability scoring picks the content. Its pick
is taken only if nothing of worth is lost by that. Only the page itself is looked at, never its neighbours.
"""

from turbohtml import Document, Element

from .furniture import MAIN, drop_hidden, drop_landmarks, drop_named, size_of

_NEVER_LEFT_OUT = "pre, th, dl, li:not(:has(a))"
"""Code, tables and lists, apart from lists of links."""
_FLOW = frozenset({"p", "pre", "ul", "ol", "dl", "table", "blockquote", "details", "aside", "h2", "h3"})
_BOXES = "article, section, div, td, main, body"
_LEAST_IN_MAIN = 0.1
"""A `<main>` with less than this share of the page's text is in the wrong place."""
_LEAST_IN_CONTENT = 0.6
"""The share of the text, without the furniture, that a part must have to be the content."""


def main_content(page: Document) -> Element | Document:
    """Returns the part of the page that is its own content. The tree is changed."""
    if (root := page.select_one("body")) is None:
        return page
    drop_hidden(root)
    drop_landmarks(root)
    marked = [each for each in root.select(f":is({MAIN}):not(:is({MAIN}) *)") if size_of(each)]
    if sum(map(size_of, marked)) > _LEAST_IN_MAIN * size_of(root):
        root = marked[0]
        root.extend([each.extract() for each in marked[1:]])
    drop_named(root)
    if root.tag != "body" and (len(marked) > 1 or root.select_one("pre")):
        return root  # a manual that marks its content is trusted, and so is a page that marks several parts
    picked = root.main_content()
    part = picked and picked.closest(_BOXES)
    if part is None or not _is_whole(part, root):
        return root
    title = root.select_one("h1") or root.select_one("h2")
    if title and part not in title.ancestors and title not in part.ancestors and not part.select_one("h1"):
        part.insert(0, title.extract())
    return part


def _is_whole(part: Element, root: Element) -> bool:
    """Tells whether the part has most of the text, all code, tables and lists, and nothing that goes on beside it."""
    around = [part, *(each for each in part.ancestors if isinstance(each, Element))]
    return (
        root in around[1:]
        and size_of(part) >= _LEAST_IN_CONTENT * size_of(root)
        and len(part.select(_NEVER_LEFT_OUT)) == len(root.select(_NEVER_LEFT_OUT))
        and not any(map(_has_sequel, around[: around.index(root)]))
    )


def _has_sequel(part: Element) -> bool:
    """Tells whether the text goes on beside the part, in paragraphs or in more parts of its kind."""
    return any(
        each.tag in _FLOW or (each.tag == part.tag and each.attr("class") == part.attr("class"))
        for each in (*part.previous_siblings, *part.next_siblings)
        if isinstance(each, Element)
    )
