from django.core.paginator import Paginator
from django.shortcuts import redirect, render

import celeriac

from . import results
from .forms import SiteForm
from .progress import of_all_sites


def home(request):
    form = SiteForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            form.save()
            return redirect("home")
        except celeriac.Error as error:
            form.add_error("url", str(error))
    context = {"form": form, "crawls": of_all_sites()}
    if words := results.words_of(request.GET.get("q", "")):
        found = Paginator(results.find(words), 10).get_page(request.GET.get("page"))
        hits = [(page, results.excerpt(page.text, words)) for page in found]
        context |= {"query": " ".join(words), "found": found, "hits": hits}
    return render(request, "search/home.html", context)


def progress(request):
    return render(request, "search/progress.html", {"crawls": of_all_sites()})
