"""The Django app: add "celeriac.django" to INSTALLED_APPS, and set CELERIAC = {"REDIS_URL": ...}."""

from .transactions import crawl_on_commit

__all__ = ["crawl_on_commit"]
