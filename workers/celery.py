"""The Celery application. Only what sends or runs a task loads it."""

import os

from celery import Celery

# Django's checks would load every page into a process that serves none.
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")

app = Celery("envtax", include=["workers.tasks"])
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()
