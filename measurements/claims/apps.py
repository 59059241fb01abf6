from importlib import import_module

from django.apps import AppConfig


class ClaimsConfig(AppConfig):
    name = "measurements.claims"

    def ready(self) -> None:
        import_module("measurements.claims.receivers")
