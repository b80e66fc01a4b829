"""The app that `celery -A celeriac` finds. It is configured from the environment."""

from celeriac.tasks.app import App

app = App()
