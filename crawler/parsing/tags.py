"""Finds a page's title and chosen tags with turbohtml.

Building the tree is the fastest way, since no Python code runs for the other tags. The few pages for which a tree
would take too much memory, or would lose links, are read token by token instead.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

from turbohtml import Document, Element, Namespace, Token, Tokenizer, TokenType, parse

Tag = Element | Token

# The parser reopens unclosed formatting tags in every later block, so a tree can take 2 KB for each tag.
_MAX_TAGS_IN_TREE = 40_000
# An unclosed link is reopened too, and reading each copy copies its href, which may be most of the page.
_MAX_COPIED_CHARACTERS = 10**9
_RAW_TEXT = "script|style|title|textarea|iframe|noembed|noframes|xmp"
_MAY_HIDE_TAGS = frozenset({"template", *_RAW_TEXT.split("|")})
_FRAME = re.compile("<[fF][rR][aA][mM][eE]")
# A tree has no frame outside a frameset, hides a template's shadow root, and takes all after `<script/>` for script.
_LOST_IN_TREE = re.compile(rf"<(?=[fstinxFSTINX][cerotfmiCEROTFMI])(?ai:frame|template|(?:{_RAW_TEXT})[^<>]*/>)")
_NOSCRIPT_OR_SELF_CLOSED = re.compile(rf"<(noscript|{_RAW_TEXT})(?:(?<=noscript)[^<>]*|[^<>]*/)>", re.I | re.ASCII)


def new_tree(html: str) -> Document | None:
    """Returns a page's tree, or None if it has so many tags that this could take much memory."""
    if len(html) > 3 * _MAX_TAGS_IN_TREE and html.count("<") > _MAX_TAGS_IN_TREE:
        return None
    return parse(html, positions=False, allow_declarative_shadow_roots=False)


def find_tags(html: str, names: frozenset[str], tree: Document | None = None) -> tuple[Sequence[Tag], str]:
    """Returns the start tags that have these names, in the page's order, and the text of the page's title.

    Tags inside a `<template>` are left out, and the title of an SVG image is not the page's. `tree` is that of
    the page, if the caller has it.
    """
    if (tree := new_tree(html) if tree is None else tree) is not None:
        tags = list(tree.iter_elements(names))
        if len(tags) * len(html) <= _MAX_COPIED_CHARACTERS and not _may_lack_tags(tree, html):
            titles = (title.text for title in tree.iter_elements("title") if title.namespace is Namespace.HTML)
            return tags, next(filter(None, titles), "")
    return _find_in_tokens(html, names)


def _may_lack_tags(tree: Document, html: str) -> bool:
    """The whole search is slow, so it is made only if the tree shows a sign of what it looks for."""
    has_sign = any(each.tag == "template" or "<" in each.text for each in tree.iter_elements(_MAY_HIDE_TAGS))
    return bool((_LOST_IN_TREE if has_sign else _FRAME).search(html))


def _find_in_tokens(html: str, names: frozenset[str]) -> tuple[list[Token], str]:
    tags, title = [], ""
    depth = {"svg": 0, "template": 0}
    for token in _tokens(html, names.union(depth, ["title"])):
        name = token.tag
        if name in depth:
            depth[name] = _depth_after(token, depth[name])
        elif depth["template"]:
            continue
        elif name in names and token.type is TokenType.START_TAG:
            tags.append(token)
        elif token.type is TokenType.TEXT and not (title or depth["svg"]):
            title = token.data or ""
    return tags, title


def _depth_after(tag: Token, depth: int) -> int:
    if tag.type is TokenType.END_TAG:
        return max(0, depth - 1)
    # A browser shows a template that declares a shadow root, so its content counts as part of the page.
    is_shown = not depth and tag.attr("shadowrootmode") is not None
    return depth if tag.self_closing or is_shown else depth + 1


def all_tokens(html: str) -> Iterator[Token]:
    return _tokens(html, None)


def _tokens(html: str, names: frozenset[str] | None) -> Iterator[Token]:
    """Yields the start and end tags that have these names, and the text of each title; without names, everything.

    The tokenizer would take what follows `<noscript>`, or XHTML's `<script/>`, for plain text and miss its links. So
    it is fed up to the end of each such tag, and then reset.
    """
    tokenizer, start, in_title = Tokenizer(), 0, False
    for stop in chain(_NOSCRIPT_OR_SELF_CLOSED.finditer(html), [None]):
        end, token = stop.end() if stop else len(html), None
        for token in tokenizer.feed(html[start:end]):
            if names is None or token.tag in names or in_title:
                in_title = token.tag == "title" and token.type is TokenType.START_TAG and not token.self_closing
                yield token
        # A match inside a comment, a script or an attribute is no tag, so the last token is then an earlier one.
        if stop and token and token.tag == stop[1].lower() and (token.self_closing or token.tag == "noscript"):
            tokenizer.reset()
        start = end
    if in_title:
        yield from tokenizer.close()
