import celeriac

from .models import Page


class Pages(celeriac.Spider):
    """Follows links as the default spider does, and keeps each page's text."""

    name = "pages"
    options = {"extract": ["text"]}

    def store(self, items):
        site = self.args["site"]
        pages = [
            Page(site_id=site, item_id=item_id, url=item["url"], title=item["title"] or "", text=item["text"])
            for item_id, item in items.items()
        ]
        # A page comes with the same id after a worker's crash, and in the site's next crawl.
        Page.objects.bulk_create(
            pages, update_conflicts=True, unique_fields=["site", "item_id"], update_fields=["url", "title", "text"]
        )
