"""The Celery app, its thin tasks, and the parts that celeriac adds to a worker."""
