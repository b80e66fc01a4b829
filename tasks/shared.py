"""The app that `celery -A celeriac` finds. It is configured from the environment."""

from .app import App

app = App()
