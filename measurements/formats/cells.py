"""Values as the cells of a CSV file that we write."""

import json
import re
from collections.abc import Iterable
from datetime import UTC, datetime

# Where a spreadsheet could begin a formula: at the start of a cell, or after a character at which one that
# expects another delimiter would start a new cell. Apostrophes are looked past, so the guard can be undone.
_SIGN = "[-=+@＝＋－＠]"
_FORMULA = rf"""(?:(?:^|(?<=[;\t\r\n]))(?=['" ]*{_SIGN})|^(?='*[\t\r\n]))"""
_UNGUARDED = re.compile(_FORMULA)
_GUARDED = re.compile(_FORMULA + "'")
_NEEDS_QUOTES = re.compile('[,"\r\n]')

# Without it Excel reads UTF-8 in a legacy code page.
BYTE_ORDER_MARK = "\ufeff".encode()


def guard(text: str) -> str:
    """Put an apostrophe before anything that a spreadsheet would run."""
    return _UNGUARDED.sub("'", text)


def unguard(text: str) -> str:
    return _GUARDED.sub("", text) if "'" in text else text


def cell(value: object) -> str:
    """Numbers and times are spelled as PostgreSQL spells them in the samples export."""
    if value is None or value == "":
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float):
        return str(value).removesuffix(".0")
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
    if isinstance(value, dict | list | tuple):
        value = json.dumps(value, ensure_ascii=False, sort_keys=True)
    text = guard(str(value))
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def cells(values: Iterable[object]) -> str:
    return ",".join(map(cell, values))
