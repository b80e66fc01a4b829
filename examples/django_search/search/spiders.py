from django.db import transaction

import celeriac

from .models import Page, Site


class Pages(celeriac.Spider):
    """Follows links as the default spider does, and keeps a site's rows in step with its pages."""

    name = "pages"
    options = {
        "extract": ["text"],
        "main_content": True,
        "skip": ["junk"],
        # With these two, an item is a page that is new, changed or gone since the last crawl of the same name.
        "changed_only": True,
        "key": ["url"],
    }

    @transaction.atomic
    def store(self, items):
        site = Site.objects.filter(pk=self.args["site"]).first()
        if site is None:  # it has been removed
            self.crawl.stop()
            return
        # A batch may come again after a worker's crash, and must then do no harm.
        for item in items.values():
            if item["change"] == "gone":
                site.pages.filter(url=item["url"]).delete()
            else:
                fields = {"title": item["title"] or "", "text": " ".join(item["text"].split())}
                Page.objects.update_or_create(site=site, url=item["url"], defaults=fields)

    def close(self, reason):
        Site.objects.filter(pk=self.args["site"]).update(state=Site.State.ENDED)
