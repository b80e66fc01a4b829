"""Joins celeriac to a Django project. Nothing here connects to anything, or makes a Celery app."""

from collections.abc import Mapping
from typing import Any

from django.apps import AppConfig, apps
from django.conf import settings
from django.core import checks
from django.core.signals import setting_changed
from django.utils.module_loading import module_has_submodule

from ..settings.fleet import from_host
from .checks import TAG, check_settings, check_spiders
from .connections import manage_connections


def _adopt_settings(setting: str = "CELERIAC", **_: Any) -> None:
    if setting == "CELERIAC":
        values = getattr(settings, "CELERIAC", {})
        from_host.clear()
        # Unknown keys are handed on, to be refused: a production server runs no system checks.
        from_host.update({str(key).lower(): values[key] for key in values} if isinstance(values, Mapping) else {})


class CeleriacConfig(AppConfig):  # type: ignore[misc]
    name = "celeriac.django"
    label = "celeriac"

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        # `ready` would be too late for a models.py that calls celeriac.connect().
        _adopt_settings()

    def ready(self) -> None:
        from ..crawler.spiders.discovery import discovered

        # Only their names, so that a broken spider does not take the web site down.
        names = [f"{app.name}.spiders" for app in apps.get_app_configs() if module_has_submodule(app.module, "spiders")]
        discovered.extend(name for name in names if name not in discovered)
        setting_changed.connect(_adopt_settings)
        checks.register(check_settings, TAG)
        checks.register(check_spiders, TAG)
        manage_connections()
