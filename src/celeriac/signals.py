"""Signals. Attach a receiver with `@signal.connect`; it takes `(sender, **kwargs)` and runs in the worker."""

from celeriac.crawler.signals import *  # noqa: F403
