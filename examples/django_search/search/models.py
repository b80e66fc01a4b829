import uuid

from django.db import models

MARK = "\x1f"
"""Stands on each side of a match in an excerpt. It counts as white space, so the spider leaves none in a text."""


class Site(models.Model):
    class State(models.TextChoices):
        """How far the last crawl is known to have come. Redis has the rest, but may miss a crawl or forget it."""

        REQUESTED = "requested", "The crawl has not started, as Redis was not answering"
        STARTED = "started", "Redis has lost the crawl before its end"
        ENDED = "ended", "No recent crawl"

    # Crawls outlive rows, so no later site may get the same id, not even in a new database.
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    host = models.CharField(max_length=500, unique=True)
    url = models.URLField(max_length=500)
    state = models.CharField(max_length=10, choices=State)
    added_at = models.DateTimeField(auto_now_add=True)

    def __str__(self):
        return self.host

    @property
    def crawl_name(self):
        return f"{self.host[:100]}-{self.pk.hex[:8]}"


class Page(models.Model):
    site = models.ForeignKey(Site, models.CASCADE, related_name="pages")
    url = models.TextField()
    title = models.TextField()
    text = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["url", "site"], name="one_row_for_each_url")]

    def __str__(self):
        return self.title or self.url


class Hit(models.Model):
    """A row of SQLite's full-text index of the pages, which the second migration makes."""

    page = models.OneToOneField(Page, models.DO_NOTHING, primary_key=True, db_column="rowid", related_name="+")
    # To FTS5, "=" on the column that has the table's own name means MATCH.
    query = models.TextField(db_column="search_index")
    rank = models.FloatField()

    class Meta:
        managed = False
        db_table = "search_index"

    def __str__(self):
        return str(self.page)

    @property
    def pieces(self):
        """The excerpt in pieces, of which every second one is a match. The template escapes them."""
        return self.excerpt.split(MARK)
