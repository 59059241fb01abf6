"""A driver's options in the words of a form: `api_url` is "API URL"."""

import re

from django.utils.text import capfirst

from dashboard.presentation.backends.drivers import installed_drivers

_ACRONYMS = {"api", "ca", "cpu", "http", "id", "ssh", "tls", "url"}
# Without backticks or an underscore, a name such as "start" may be an ordinary word.
_OPTION_NAME = re.compile(r"`(\w+)`|\b(\w+_\w+)\b")


def option_labels(driver: str) -> dict[str, str]:
    """By name. An option's own `title` wins. Empty for a driver that is no longer installed."""
    installed = installed_drivers().get(driver)
    fields = installed.options_type.model_fields if installed else {}
    return {name: field.title or _label(name) for name, field in fields.items()}


def _label(name: str) -> str:
    return capfirst(" ".join(word.upper() if word in _ACRONYMS else word for word in name.split("_")))


def options_named_in(text: str, labels: dict[str, str]) -> list[str]:
    return [name for quoted, bare in _OPTION_NAME.findall(text) if (name := quoted or bare) in labels]


def with_labels(text: str, labels: dict[str, str]) -> str:
    """A driver's description or message, with each option called by its label."""

    def relabel(found: re.Match[str]) -> str:
        name = found[1] or found[2]
        return f"“{labels[name]}”" if name in labels else name

    return _OPTION_NAME.sub(relabel, text).replace("`", "")
