"""Checks the CA bundle that a crawl is given, before the crawl starts."""

import ssl
from pathlib import Path

from ...settings.errors import BadInput
from .failures import one_line


def check_ca_bundle(path: str) -> None:
    try:
        if not Path(path).is_dir():
            ssl.create_default_context(cafile=path)
    except FileNotFoundError:
        raise BadInput(f"ca_bundle: there is no file {path}") from None
    except OSError as error:
        raise BadInput(f"ca_bundle: {path} cannot be read as certificates in PEM form: {one_line(error)}") from None
