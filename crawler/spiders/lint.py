"""Warnings about a spider that will run, but not as its author expects."""

from collections.abc import Iterator

from ...settings.spec import Spec
from ..spider import Spider, overrides

# Each name, what to write instead, and what else shows that the spider reads the name itself.
_SCRAPY_NAMES = {
    "start": ("open",),
    "start_requests": ("open",),
    "start_urls": ("seeds", "open"),
    "custom_settings": ("options",),
    "allowed_domains": ("check_url",),
    "closed": ("close",),
}


def unused_names(kind: type[Spider], spec: Spec) -> Iterator[str]:
    """Yields a warning for each thing that the options or the class ask for, and that nothing will carry out."""
    options = [name for name in ("rules", "extract") if getattr(spec, name)]
    hooks = [name for name in ("parse", "extract") if overrides(kind, name)]
    if options and hooks:
        yield f"{' and '.join(options)} will do nothing unless {kind.__name__}.{hooks[0]} calls super().{hooks[0]}"
    if spec.main_content and not {"text", "markdown"} & set(spec.extract):
        yield "main_content will do nothing unless extract has text or markdown; add --extract markdown"
    for name, ours in _SCRAPY_NAMES.items():
        is_scrapys = hasattr(kind, name) and ("_" in name or callable(getattr(kind, name)))
        if is_scrapys and not any(overrides(kind, each) for each in ours):
            yield f"{kind.__name__}.{name} is Scrapy's, and celeriac does not use it; write {ours[0]} instead"
