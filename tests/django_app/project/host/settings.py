import json
import os

INSTALLED_APPS = ["notes", "celeriac.django"]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
globals().update(json.loads(os.environ["HOST_SETTINGS"]))
