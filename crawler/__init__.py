"""Crawling, with no Celery in it."""
