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

    @property
    def host(self):
        """What tells one site from another. It has the port, but no user name or password."""
        parts = urlsplit(self.cleaned_data["url"])
        return parts.netloc.rpartition("@")[2].lower().removesuffix(":443" if parts.scheme == "https" else ":80")

    @transaction.atomic
    def save(self):
        """Saves the site and starts its crawl. A password in the address goes to the crawl alone."""
        seed = self.cleaned_data["url"]
        fields = {"url": urlsplit(seed)._replace(netloc=self.host).geturl(), "state": Site.State.REQUESTED}
        site, _ = Site.objects.update_or_create(host=self.host, defaults=fields)
        # Started any sooner, a worker could store a page before the site's row is there.
        args = {"site": str(site.pk)}
        crawl_on_commit(seed, name=site.crawl_name, spider=Pages, args=args, **settings.SEARCH_CRAWL)
        # This runs only if Redis has taken the crawl.
        waiting = Site.objects.filter(pk=site.pk, state=Site.State.REQUESTED)
        transaction.on_commit(lambda: waiting.update(state=Site.State.STARTED))
