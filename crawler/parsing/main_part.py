"""Looks at what a page holds apart from its menus, to tell an empty shell or a login form from content."""

import re
from itertools import islice

from turbohtml import Document, parse

_FRAME = (
    "head, nav, header, footer, aside, noscript, template, style, svg, dialog, script, [hidden], [role=navigation], "
    "[role=dialog], div#header, div#footer, div#sidebar, div.navbar, div.sidebar, div.modal, .dropdown-menu"
)
_CONTENT = (
    "a[href]:not([href^='#']), img:not([src*=load], [src*=spin], [src*=logo]), "
    "video, audio, iframe, frame, embed, object, canvas, form, table, pre"
)
_MOUNTS = "main, section, div[id], ul[id]"
_IS_WAITING = re.compile(r"load|wait|javascript|\.\.\.|…", re.IGNORECASE)
_SCRIPTS = "script:not([type]), script[type=''], script[type*=script i], script[type=module i]"
_HOLDS_TEXT, _MOST_BLOCKS = re.compile(r"<(?:p|pre|td|dt)[\s>]"), 10
_MAX_SHELL_TEXT = 60
_MAX_LOGIN_TEXT, _MAX_TITLED_LOGIN_TEXT = 300, 2000
_LOGIN_TITLE = re.compile(r"\b(log|sign) ?[io]n\b|\b(anmeld|connexion|iniciar sesi)", re.IGNORECASE)
_MAX_TAGS = 10_000
"""A page with more tags is neither, and a tree of it could take much memory."""


def _without_frame(tree: Document) -> Document:
    for element in reversed(tree.select(_FRAME)):
        element.decompose()
    return tree


def _letters(tree: Document) -> str:
    return "".join(word for body in tree.select("body") for word in body.text.split())


def has_much_text(html: str) -> bool:
    """Tells, without parsing it, whether a page has too many blocks of text to be a shell."""
    return any(islice(_HOLDS_TEXT.finditer(html), _MOST_BLOCKS, None))


def is_shell(html: str) -> bool:
    """Tells whether the page runs scripts, and has next to nothing else to show."""
    if has_much_text(html) or html.count("<") > _MAX_TAGS or not (tree := parse(html)).select(_SCRIPTS):
        return False
    if _without_frame(tree).select(_CONTENT) or len(text := _letters(tree)) > _MAX_SHELL_TEXT:
        return False
    # A short page with a visitor counter has no empty place for its script to fill, and asks nobody to wait.
    return not text or bool(_IS_WAITING.search(text)) or any(not each.text.strip() for each in tree.select(_MOUNTS))


def is_login_form(html: str) -> bool:
    """Tells whether the page asks for a password, and either is titled a login or says little else."""
    if html.count("<") > _MAX_TAGS:
        return False
    tree = parse(html)
    is_titled = any(_LOGIN_TITLE.search(each.text) for each in tree.select("title, h1"))
    passwords, length = len(_without_frame(tree).select("input[type=password i]")), len(_letters(tree))
    # A form to sign up asks twice.
    return (
        bool(passwords) and length <= _MAX_TITLED_LOGIN_TEXT
        if is_titled
        else passwords == 1 and length <= _MAX_LOGIN_TEXT
    )
