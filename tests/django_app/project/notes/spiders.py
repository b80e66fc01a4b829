import time

from django.db import connection, transaction

import celeriac

from .models import Note
from .tasks import announce


def note(text):
    with connection.cursor() as cursor:
        cursor.execute("select pg_backend_pid()")
        Note.objects.create(text=text, session=cursor.fetchone()[0])


@celeriac.signals.engine_started.connect
def started(sender, **kwargs):
    note("worker started")


@celeriac.signals.engine_stopped.connect
def stopped(sender, **kwargs):
    note("worker stopped")


class Notes(celeriac.Spider):
    name = "notes"

    def store(self, items):
        with transaction.atomic():
            note("batch")
            # Lets other threads and greenlets in, and runs a task of the host's, with the transaction open.
            time.sleep(0.05)
            announce.apply(["eagerly"])
            for item in items.values():
                note(item["url"])

    def close(self, reason):
        if self.args.get("announce"):
            announce.delay(reason)
