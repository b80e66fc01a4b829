"""Signals. Attach a receiver with `@signal.connect`; it takes `(sender, **kwargs)` and runs in the worker."""

from .crawler.signals import *  # noqa: F403
from .crawler.signals import __all__ as __all__
