"""Starts Flower, and talks to it as a program or a browser does."""

import re
from contextlib import contextmanager

import requests

from tests.support.fleets import PATIENCE, until

LOGIN = ("me", "s3cret")
LOCAL = {"delay": 0, "allow_network": ["127.0.0.0/8"]}


def start_flower(shell, *args):
    process = shell.start("flower", "--port", 0, *args)
    return until(lambda: re.search(r"Flower is at (\S+)/crawls", process.log), "Flower to listen")[1]


def ask(url, method="GET", **more):
    with requests.Session() as session:
        session.trust_env = False
        return session.request(method, url, **{"auth": LOGIN, "timeout": PATIENCE, **more})


@contextmanager
def new_tab(browser, flower, **options):
    """It must raise no error, open no dialog, and ask for nothing outside Flower's prefix."""
    login = dict(zip(("username", "password"), LOGIN, strict=True))
    tab, wrong = browser.new_page(http_credentials=login, **options), []
    tab.set_default_timeout(PATIENCE * 1000)
    tab.on("pageerror", lambda error: wrong.append(error))
    tab.on("dialog", lambda dialog: wrong.append(dialog.message))
    tab.route(lambda url: not url.startswith(flower), lambda route: (wrong.append(route.request.url), route.abort()))
    try:
        yield tab
    finally:
        tab.close()
    assert wrong == []
