"""Settings for trying the project on your own machine. The README says what to change before you publish it."""

import os
from pathlib import Path

BASE_DIR = Path(__file__).resolve().parent.parent

INSTALLED_APPS = ["django.contrib.messages", "django.contrib.staticfiles", "celeriac.django", "search"]

CELERIAC = {"REDIS_URL": os.environ.get("CELERIAC_REDIS_URL", "redis://127.0.0.1:6380/0")}

# The options of each crawl that the form starts.
SEARCH_CRAWL = {
    "max_pages": 200,
    "max_requests": 1000,
    # For the demo site. Without these two, a crawl keeps off every private address and fetches one page a second.
    "allow_network": ["127.0.0.1/32"],
    "domains": {"127.0.0.1": {"delay": 0.25}},
}

DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": BASE_DIR / "search.sqlite3",
        # A worker writes from several threads while the site reads.
        "OPTIONS": {"init_command": "PRAGMA journal_mode=WAL", "transaction_mode": "IMMEDIATE", "timeout": 20},
    }
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

DEBUG = True
SECRET_KEY = "not-secret"
ROOT_URLCONF = "project.urls"
STATIC_URL = "static/"
MESSAGE_STORAGE = "django.contrib.messages.storage.cookie.CookieStorage"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {"context_processors": ["django.contrib.messages.context_processors.messages"]},
    }
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
