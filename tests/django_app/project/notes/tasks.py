from celery import shared_task


@shared_task
def announce(what):
    return what
