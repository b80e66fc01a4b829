"""Signals. Attach a receiver with `@signal.connect`; it takes `(sender, **kwargs)` and runs in the worker."""

from celeriac.crawler.signals import *  # noqa: F403
from celeriac.crawler.signals import __all__ as __all__
