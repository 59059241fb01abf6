"""Numbers and times as spreadsheets spell them. What could mean two things is refused."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import lru_cache

from measurements.errors import InputError
from measurements.formats.checks import quote

# Spaces and apostrophes only ever separate thousands.
_BLANK_GROUPS = re.compile(r"(?<=\d)[ '’\u00a0\u202f](?=\d{3}(?!\d))")
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
# Decimals, or a group of thousands.
_AFTER_COMMA = re.compile(r"\d+(?:[eE][-+]?\d+)?|\d{3}\.\d+")
_NUMBERS = {
    mark: re.compile(
        rf"[-+]?(?:[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+|\d+|(?=[{mark}]\d))(?:[{mark}]\d*)?(?:[eE][-+]?\d{{1,3}})?"
    )
    for mark, group in (".,", ",.")
}
_CLOCK = re.compile(
    r"[ T](\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([AP]M)? ?(?:UTC|GMT|Z)?([-+]\d\d(?::?\d\d)?)?$",
    re.IGNORECASE,
)
_DAYS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y"),
    *("%m/%d/%Y", "%d/%m/%Y", "%m/%d/%y", "%d/%m/%y", "%m-%d-%Y", "%d-%m-%Y"),
    *("%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"),
)


def decimal_mark_in(text: str) -> str | None:
    """The decimal mark that a cell proves: 12,5 does, and 1,234 does not."""
    if "." not in text and "," not in text:
        return None
    plain = _plain(text)
    marks = [mark for mark, pattern in _NUMBERS.items() if pattern.fullmatch(plain)]
    return marks[0] if len(marks) == 1 else None


def could_be_one_number(first: str, second: str) -> bool:
    """Whether two neighbouring cells may be a number, such as 412,5, that was split at its comma."""
    return bool(_AFTER_COMMA.fullmatch(second.strip())) and _plain(first).lstrip("-+").isdecimal()


def read_decimal(column: str, mark: str, text: str) -> float | None:
    if not text:
        return None
    if text.replace(mark, "", 1).isdecimal():
        return float(text.replace(",", "."))
    if not text.strip():
        return None
    if mark not in text and _AMBIGUOUS.fullmatch(text.strip()):
        raise InputError(
            f"{column} {quote(text)} is ambiguous; use {mark!r} for decimals and nothing for thousands"
        )
    # Adding zero turns -0.0 into 0.0, which the two databases would export differently.
    return float(_digits(column, text, mark)) + 0.0


def read_whole(column: str, mark: str, text: str) -> int | None:
    if not text:
        return None
    # Python refuses to convert thousands of digits.
    if text.isdecimal() and len(text) < 20:
        return int(text)
    if not text.strip():
        return None
    number = Decimal(_digits(column, text, mark))
    if number != number.to_integral_value():
        raise InputError(f"{column} {quote(text)} is not a whole number")
    if number.adjusted() > 20:
        raise InputError(f"{column} {quote(text)} is out of range")
    if _AMBIGUOUS.fullmatch(text.strip()) and mark in text:
        raise InputError(f"{column} {quote(text)} is ambiguous; write it with no separator")
    return int(number)


def _plain(text: str) -> str:
    return _BLANK_GROUPS.sub("", text.strip()).replace("\u2212", "-")


def _digits(column: str, text: str, mark: str) -> str:
    plain = _plain(text)
    if _NUMBERS[mark].fullmatch(plain):
        return plain.replace("," if mark == "." else ".", "").replace(",", ".")
    if decimal_mark_in(text):
        raise InputError(f"{column} {quote(text)} does not use this file's decimal mark, {mark!r}")
    raise InputError(f"{column} {quote(text)} is not a finite number")


def read_moment(column: str, text: str) -> datetime | None:
    """A time with no zone is taken as UTC, which is what the export wrote."""
    return in_utc_unless_zoned(read_time(column, text)) if text.strip() else None


def read_time(column: str, text: str) -> datetime:
    """With a zone only if the text has one."""
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return _reformatted(column, text)


def in_utc_unless_zoned(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _reformatted(column: str, text: str) -> datetime:
    day, clock = " ".join(text.split()), "00:00"
    if found := _CLOCK.search(day):
        hour, minute, second, half, zone = found.groups("")
        hours = int(hour) % 12 + 12 * (half.upper() == "PM") if half else int(hour)
        day, clock = day[: found.start()], f"{hours:02}:{minute}:{second or '00'}{zone}"
    days = _days(day.replace(",", ""))
    if len(days) > 1:
        raise InputError(f"{column} {quote(text)} could be day first or month first; write it as {min(days)}")
    if days:
        with suppress(ValueError):
            return datetime.fromisoformat(f"{min(days)}T{clock}")
    raise InputError(f"{column} {quote(text)} is not a time; write it like 2026-01-31T14:05:09Z")


@lru_cache(maxsize=1024)
def _days(text: str) -> frozenset[date]:
    days = set()
    for spelling in _DAYS:
        with suppress(ValueError):
            days.add(datetime.strptime(text, spelling).date())
    return frozenset(days)
