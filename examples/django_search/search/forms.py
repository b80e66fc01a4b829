from urllib.parse import urlsplit

from django import forms
from django.conf import settings
from django.db import transaction

from celeriac.django import crawl_on_commit

from .models import Site
from .spiders import Pages


class SiteForm(forms.Form):
    url = forms.URLField(
        label="Add a site",
        max_length=500,
        assume_scheme="https",
        widget=forms.TextInput({"placeholder": "https://example.org", "inputmode": "url"}),
    )

    def clean_url(self):
        parts = urlsplit(self.cleaned_data["url"])
        return parts._replace(path=parts.path or "/", fragment="").geturl()

    @transaction.atomic
    def save(self):
        site, _ = Site.objects.get_or_create(url=self.cleaned_data["url"])
        # Started any sooner, a worker could store a page before the site's row is there.
        crawl_on_commit(site.url, name=site.crawl_name, spider=Pages, args={"site": site.pk}, **settings.SEARCH_CRAWL)
