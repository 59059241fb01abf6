"""The limits on each value that comes from outside. A value past one raises InputError."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from textwrap import shorten
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ValidationError

from measurements.errors import InputError
from measurements.samples import CACHES, EXIT_CODES, METRICS, SAMPLE_FIELDS, Sample, Status

# What the database's integer columns hold.
MAX_INTEGER = 2**31 - 1
MAX_BYTES = 2**63 - 1
# As milliseconds this is 31 years. Sums and squares of such numbers stay far from overflow.
MAX_NUMBER = 1e12
# A date outside these is a clock's fault, or a number in the wrong column.
EARLIEST, LATEST = datetime(1970, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)
# Errors, commands and output.
MAX_TEXT = 65_536
# One condition, fact or option, and how many items one of them may list.
MAX_FACT_TEXT = 2000
MAX_FACT_ITEMS = 1000
HOST_NAME_LENGTH = 255

# "@" would be read as NAME@RUN, and a leading "-" as a flag.
NAME_PATTERN = r"\A[^-@\s\x00-\x1f\x7f]([^@\x00-\x1f\x7f]*[^@\s\x00-\x1f\x7f])?\Z"
NAME_RULE = 'A name cannot contain "@" or a control character, start with "-", or start or end with a space.'

_RANGES: dict[str, tuple[float, float]] = {
    "trial": (0, MAX_INTEGER),
    "round": (0, MAX_INTEGER),
    "duration_ms": (0, MAX_NUMBER),
    "lost_ms": (0, MAX_NUMBER),
    "late_ms": (-MAX_NUMBER, MAX_NUMBER),
    "reward": (-MAX_NUMBER, MAX_NUMBER),
    "bytes_fetched": (0, MAX_BYTES),
    "bytes_published": (0, MAX_BYTES),
    # A difference between two readings of the host's memory.
    "memory_bytes": (-MAX_BYTES, MAX_BYTES),
    "exit_code": (EXIT_CODES[0], EXIT_CODES[-1]),
    "host_busy": (0, 1),
    "age_ms": (0, MAX_NUMBER),
    "waited_ms": (0, MAX_NUMBER),
    "batch": (0, MAX_INTEGER),
    "peak_memory_bytes": (0, MAX_BYTES),
    "cpu_seconds": (0, MAX_NUMBER),
    "bytes_written": (0, MAX_BYTES),
}
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_M = TypeVar("_M", bound=BaseModel)


def parse(model: type[_M], subject: str, values: object) -> _M:
    """Validate `values`, or raise an InputError that starts with `subject`."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        # An unknown key is quoted as it came, at any length and with any line breaks.
        raise InputError(shorten(str(InputError.from_validation(subject, error)), 400)) from None


def quote(text: str) -> str:
    """Users' text, fit for a message of one line."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def one_of(name: str, value: str, known: Iterable[str]) -> str:
    if value not in known:
        raise InputError(f"unknown {name} {quote(value)}; use one of {', '.join(known)}")
    return value


def check_field(name: str, value: Any) -> None:
    """One of a sample's fields, unless it is None."""
    if limits := _RANGES.get(name):
        low, high = limits
        if not low <= value <= high:
            raise InputError(f"{name} is {value!s:.40}; it must be from {int(low):,} to {int(high):,}")
    elif name == "started_at":
        check_moment(value)
    elif name == "metric":
        one_of(name, value, METRICS)
    elif name == "cache" and value:
        one_of("trial_cache", value, CACHES)
    elif name == "host":
        check_text(value, HOST_NAME_LENGTH)
    else:
        check_text(value)


def check_sample(sample: Sample) -> Sample:
    for name in SAMPLE_FIELDS:
        if (value := getattr(sample, name)) or name == "metric":
            check_field(name, value)
    if (sample.status is Status.OK) != (sample.duration_ms is not None):
        raise InputError(
            "a successful sample requires a duration_ms, and a failed one must use lost_ms instead"
        )
    return sample


def check_text(text: str, limit: int = MAX_TEXT) -> str:
    if len(text) > limit:
        raise InputError(f"a text value has {len(text):,} characters, over the limit of {limit:,}")
    if _UNSTORABLE.search(text):
        raise InputError("a text value contains a NUL or half of a surrogate pair")
    return text


Text = Annotated[str, AfterValidator(check_text)]


def check_moment(moment: datetime) -> datetime:
    if moment.tzinfo is None:
        raise InputError(f"the time {moment.isoformat()} has no time zone")
    if not EARLIEST <= moment < LATEST:
        raise InputError(f"the time {moment.isoformat()} is not between {EARLIEST.year} and {LATEST.year}")
    return moment


def check_name(name: str) -> str:
    if not re.match(NAME_PATTERN, name):
        raise InputError(f"{quote(name)} is not a valid backend name. {NAME_RULE}")
    return name


def check_facts(facts: Any) -> Any:
    """Bound everything that is stored as JSON, where no column's type does."""
    if isinstance(facts, BaseModel):
        check_facts(dict(facts))
    elif isinstance(facts, dict):
        check_facts(list(facts.items()))
    elif isinstance(facts, list | tuple):
        if len(facts) > MAX_FACT_ITEMS:
            raise InputError(f"a list has over {MAX_FACT_ITEMS:,} items")
        for item in facts:
            check_facts(item)
    elif isinstance(facts, str):
        check_text(facts, MAX_FACT_TEXT)
    elif isinstance(facts, int | float) and not abs(facts) < 2**64:
        raise InputError("a number is out of range")
    return facts


def check_amounts(facts: _M) -> _M:
    """Cores, sizes and round trips are never negative. Only a seed may be."""
    for name, value in facts:
        for item in value if isinstance(value, tuple) else [value]:
            if isinstance(item, BaseModel):
                check_amounts(item)
            elif isinstance(item, int | float) and item < 0 and name != "seed":
                raise InputError(f"{name} is negative")
    return facts
