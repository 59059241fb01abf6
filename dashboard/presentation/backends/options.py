"""Which of a backend's options a reader may see. Secrets are stored apart, and never get here."""

import json
import re
from typing import Any

from django.contrib.auth.models import AnonymousUser, User

from dashboard.presentation.backends.drivers import installed_drivers

WITHHELD = "(shown to staff)"

# A template, a runtime or an image, such as "runsc" or "example.org/team/python:3.12".
_NAME = re.compile(r"\w[\w.+-]*(:\d+(?=/))?(/\w[\w.+-]*)*(:[\w.-]+)?(@sha256:[0-9a-f]+)?")
_ADDRESS = re.compile(r"(?P<scheme>https?|tcp|ssh)://([^/?#]*@)?(?P<host>[\w.:\[\]-]+)([/?#][^@]*)?")


def visible_options(driver: str, options: dict[str, Any], user: User | AnonymousUser) -> dict[str, str]:
    """Visitors get numbers, plain names and an address's host: never a command, path or credential."""
    if user.has_perm("measurements.change_backend"):
        return {key: _as_text(value) for key, value in options.items()}
    return {key: _for_visitors(driver, value) for key, value in options.items()}


def _for_visitors(driver: str, value: object) -> str:
    if value is None or value == "" or isinstance(value, int | float):
        return _as_text(value)
    # Only a remote driver promises that its options name nothing local. Docker's we know ourselves.
    installed = installed_drivers().get(driver)
    if not isinstance(value, str) or not (driver == "docker" or (installed and installed.remote)):
        return WITHHELD
    if address := _ADDRESS.fullmatch(value):
        return f"{address['scheme']}://{address['host']}"
    return value if _NAME.fullmatch(value) else WITHHELD


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
