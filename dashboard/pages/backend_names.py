"""Puts any backend's name in one segment of a URL."""

import re
from urllib.parse import unquote

from django.urls.converters import StringConverter

# Servers decode %2F and browsers resolve "..", so these take a tilde where a percent sign would be usual.
_ESCAPED = re.compile(r"[~/\\\x00-\x1f]|\A\.")


class BackendNameConverter(StringConverter):
    def to_url(self, value: str) -> str:
        return _ESCAPED.sub(lambda found: f"~{ord(found[0]):02X}", str(value))

    def to_python(self, value: str) -> str:
        name = unquote(value.replace("%", "%25").replace("~", "%"))
        if "\x00" in name:
            raise ValueError("PostgreSQL cannot look for a NUL")
        return name
