"""Secrets inside an option that is otherwise shown, such as a command line or a JSON object.

Such an option is stored twice: whole and encrypted, and masked for pages and forms.
"""

import re
from collections.abc import Mapping
from typing import Any

from measurements.masking import MASK, without_credentials
from measurements.recorded.messages import without_secrets


def masked_options(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _masked(value) for name, value in options.items()}


def _masked(value: Any) -> Any:
    return without_secrets(without_credentials(value, is_option=True)) if isinstance(value, str) else value


def set_apart(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """All of them as they may be shown, and the whole of those that hold a secret."""
    shown = masked_options(options)
    return shown, {name: value for name, value in options.items() if value != shown[name]}


def secrets_within(whole: str, shown: str) -> list[str]:
    """What the masks in `shown` stand for."""
    found = re.fullmatch("(.*?)".join(map(re.escape, shown.split(MASK))), whole, re.DOTALL)
    return list(found.groups()) if found else [whole]


def still_wanted(
    secrets: Mapping[str, str], shown: Mapping[str, Any], given: Mapping[str, Any]
) -> dict[str, str]:
    """Of the stored secrets, those whose options a form sent back as they were shown."""
    return {name: value for name, value in secrets.items() if (given.get(name) or None) == shown.get(name)}
