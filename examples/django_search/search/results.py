"""The search, on SQLite's full-text index."""

import re

from django.db.models import Exists, OuterRef
from django.db.models.expressions import RawSQL

from .models import MARK, Hit, Page


def as_match(query):
    """Quotes each word and each "quoted phrase", so that nothing a visitor types is read as FTS5's syntax."""
    terms = re.findall(r'"([^"]*)"|([^\s"]+)', re.sub("[“”„]", '"', query.replace("\0", " ")))
    return " ".join(f'"{phrase or word}"' for phrase, word in terms) or '""'


def find(query):
    """Returns the pages that have every word, the best first."""
    # Two sites have the same pages if one redirects to the other, as example.org may to www.example.org.
    copies = Page.objects.filter(url=OuterRef("page__url"), pk__lt=OuterRef("page"))
    hits = Hit.objects.filter(~Exists(copies), query=as_match(query)).select_related("page").defer("page__text")
    return hits.annotate(excerpt=RawSQL("snippet(search_index, 1, %s, %s, '…', 32)", [MARK, MARK])).order_by("rank")
