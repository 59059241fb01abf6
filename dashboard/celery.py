"""Where `celery -A dashboard worker` finds the application."""

import os

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dashboard.settings")

from workers.celery import app

__all__ = ["app"]
