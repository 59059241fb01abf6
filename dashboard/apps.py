from importlib import import_module

from django.apps import AppConfig


class DashboardConfig(AppConfig):
    name = "dashboard"

    def ready(self) -> None:
        # Tasks are sent through whichever Celery application exists.
        import_module("dashboard.celery")
