"""Typed, validated options: a crawl's spec, the fleet's settings and Celery's configuration."""

VERSION = "0.1.0"
