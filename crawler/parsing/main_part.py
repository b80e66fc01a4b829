"""Looks at what a page holds apart from its menus, to tell an empty shell or a login form from content."""

from turbohtml import Document, parse

_FRAME = "head, nav, header, footer, aside, noscript, template, style, svg, dialog, [hidden], [role=navigation]"
_CONTENT = "a[href], img, video, audio, iframe, frame, embed, object, canvas, form, table, pre"
_SCRIPTS = "script:not([type]), script[type=''], script[type*=script i], script[type=module i]"
_MAX_SHELL_TEXT = 60
_MAX_LOGIN_TEXT = 600
_MAX_TAGS = 10_000
"""A page with more tags is neither, and a tree of it could take much memory."""


def _without_frame(tree: Document) -> Document:
    for element in reversed(tree.select(f"{_FRAME}, script")):
        element.decompose()
    return tree


def _text_length(tree: Document) -> int:
    return sum(len("".join(body.text.split())) for body in tree.select("body"))


def is_shell(html: str) -> bool:
    """Tells whether the page runs scripts, and has next to nothing else to show."""
    if html.count("</p>") > 10 or html.count("<") > _MAX_TAGS or not (tree := parse(html)).select(_SCRIPTS):
        return False
    return not _without_frame(tree).select(_CONTENT) and _text_length(tree) <= _MAX_SHELL_TEXT


def is_login_form(html: str) -> bool:
    """Tells whether the page asks for one password, and says little else. A form to sign up asks for it twice."""
    if html.count("<") > _MAX_TAGS:
        return False
    tree = _without_frame(parse(html))
    return len(tree.select("input[type=password i]")) == 1 and _text_length(tree) <= _MAX_LOGIN_TEXT
