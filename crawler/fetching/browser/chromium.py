"""Where Chromium is."""

import os
import shutil

from ....settings.errors import BadInput

_VARIABLE = "CELERIAC_CHROMIUM"
_COMMANDS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")


def find_chromium() -> str:
    if named := os.environ.get(_VARIABLE):
        if path := shutil.which(named):
            return path
        raise BadInput(f"{_VARIABLE} is {named!r}, which is no program that can be run")
    for command in _COMMANDS:
        if path := shutil.which(command):
            return path
    raise BadInput(
        "the browser fetcher needs Chromium. Run: sudo apt install chromium (on macOS: brew install --cask chromium), "
        f"or set {_VARIABLE} to its path"
    )
