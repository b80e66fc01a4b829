from contextlib import suppress

from django.contrib import messages
from django.core.paginator import Paginator
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

import celeriac

from .forms import SiteForm
from .models import Site
from .progress import all_cards, card_of, client
from .results import find


def home(request):
    form = SiteForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            add(request, form)
            return redirect("home")
        except celeriac.Error as error:
            form.add_error("url", str(error))
    context = {"form": form, "cards": all_cards()}
    if query := request.GET.get("q", "")[:200].strip():
        context |= {"query": query, "found": Paginator(find(query), 10).get_page(request.GET.get("page"))}
    return render(request, "search/home.html", context)


def add(request, form):
    was_live = False
    with suppress(Site.DoesNotExist, celeriac.Unavailable):
        was_live = card_of(Site.objects.get(host=form.host)).is_live
    with suppress(celeriac.Unavailable):  # the site is saved, and its card says that the crawl has not started
        form.save()
        if was_live:
            messages.info(request, f"{form.host} was being crawled already, so the address has joined that crawl.")


def progress(request):
    return render(request, "search/progress.html", {"cards": all_cards()})


@require_POST
def stop(request, pk):
    try:
        client.get(Site.objects.get(pk=pk).crawl_name).stop()
    except (Site.DoesNotExist, celeriac.NotFound, celeriac.Unavailable):
        messages.info(request, "The crawl could not be reached, so it was not stopped.")
    return redirect("home")


@require_POST
def remove(request, pk):
    if site := Site.objects.filter(pk=pk).first():
        # A crawl that is out of reach now stops by itself, when its spider misses the site.
        with suppress(celeriac.NotFound, celeriac.Unavailable):
            client.get(site.crawl_name).delete()
        site.delete()
    return redirect("home")
