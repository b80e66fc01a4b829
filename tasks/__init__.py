"""The Celery side: the app, its thin tasks, and the parts of a worker and of beat."""
