"""A plain search, which reads every row. For more than a few thousand pages, use your database's full-text index."""

import re

from django.db.models import Q

from .models import Page

MAX_WORDS = 10
EXCERPT = 240


def words_of(query):
    return query.replace("\0", " ")[:200].split()[:MAX_WORDS]


def find(words):
    """The pages that have every word. Those that have them all in the title come first."""
    pages = Page.objects.filter(*(Q(title__icontains=word) | Q(text__icontains=word) for word in words))
    in_title = Q(*(Q(title__icontains=word) for word in words))
    return pages.annotate(in_title=in_title).order_by("-in_title", "title", "pk")


def excerpt(text, words):
    """The text around the first match, as pieces of which every second one is a match. The template escapes them."""
    pattern = re.compile(f"({'|'.join(map(re.escape, words))})", re.IGNORECASE)
    text = " ".join(text.split())
    first = pattern.search(text)
    start = max(0, first.start() - EXCERPT // 3) if first else 0
    if start:
        start = max(start, text.find(" ", start, first.start()) + 1)
    end = start + EXCERPT
    return pattern.split("…" * (start > 0) + text[start:end] + "…" * (end < len(text)))
