from django.db import models


class Site(models.Model):
    url = models.URLField(max_length=500, unique=True)

    def __str__(self):
        return self.url

    @property
    def crawl_name(self):
        return f"site-{self.pk}"


class Page(models.Model):
    site = models.ForeignKey(Site, models.CASCADE, related_name="pages")
    item_id = models.CharField(max_length=64)
    url = models.TextField()
    title = models.TextField()
    text = models.TextField()

    class Meta:
        # Two sites may lead to the same page, which then has the same id.
        constraints = [models.UniqueConstraint(fields=["site", "item_id"], name="one_row_for_each_item")]

    def __str__(self):
        return self.title or self.url
