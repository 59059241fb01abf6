"""Keeps envtax's own settings out of the environment of the programs that it starts."""

import os

SETTINGS = (
    *("SECRET_KEY", "SECRET_KEY_FALLBACKS", "DATABASE_URL", "CELERY_BROKER_URL", "ENVTAX_TOKEN"),
    *("ENVTAX_HOME", "ENVTAX_HOST", "ENVTAX_URL", "ENVTAX_PROXIES", "ENVTAX_ALLOWED_NETWORKS"),
    "ALLOWED_HOSTS",
)
# Libraries read these from the environment whenever they like, so a process with a database keeps them.
_READ_BY_LIBRARIES = ("DJANGO_SETTINGS_MODULE", "PGPASSWORD")

_withheld: dict[str, str] = {}


def withhold_settings() -> None:
    """Take them out of this process's environment, so that nothing inherits them, whoever starts it."""
    _withheld.update({name: os.environ.pop(name) for name in SETTINGS if name in os.environ})


def setting(name: str) -> str:
    return _withheld.get(name) or os.environ.get(name, "")


def environment_with_settings() -> dict[str, str]:
    """For another `envtax` command."""
    return os.environ | _withheld


def environment_without_settings() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in SETTINGS + _READ_BY_LIBRARIES}
