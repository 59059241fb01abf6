"""Figures as people read them: three significant figures and a unit."""

import math
from collections.abc import Callable
from functools import lru_cache

MISSING = "n/a"
SMALLEST_SHARE = 0.001

_TIME_UNITS = ((1.0, "ms"), (1000.0, "s"))
_LONG_UNITS = ((60.0, "min"), (3600.0, "h"))
_LONGEST_IN_SECONDS = 300
_BYTE_UNITS = ((1.0, "B"), (1e3, "kB"), (1e6, "MB"), (1e9, "GB"), (1e12, "TB"))
# Below this, milliseconds would start with a row of zeros.
_SMALLEST_MS = 0.1


# A page says each figure several times: in a table, beside its dot and on hovering.
@lru_cache(maxsize=1024)
def significant(value: float) -> str:
    """Three significant figures, never with an exponent: 0.760, 26.1, 12,300."""
    if value == 0:
        return "0"
    rounded = f"{value:.2e}"
    exponent = int(rounded.partition("e")[2])
    return f"{float(rounded):,.{max(0, 2 - exponent)}f}"


def duration(ms: float | None) -> str:
    if ms is None:
        return MISSING
    if 0 < float(f"{ms:.2e}") < _SMALLEST_MS:
        return f"{significant(ms * 1000)} µs"
    return _in_largest_unit(ms, _TIME_UNITS)


def period(seconds: float | None) -> str:
    """For a job's times, which run to hours."""
    if seconds is None:
        return MISSING
    if seconds == 0:
        return "0 s"
    if seconds < _LONGEST_IN_SECONDS:
        return duration(seconds * 1000)
    return _in_largest_unit(seconds, _LONG_UNITS)


def share(fraction: float | None) -> str:
    """To a tenth of a point, which is all that a decision needs."""
    if fraction is None:
        return MISSING
    return "under 0.1%" if 0 < fraction < SMALLEST_SHARE else f"{fraction:.1%}"


def least_share(fraction: float) -> str:
    """A lower bound. "At least under 0.1%" would say nothing."""
    return share(fraction) if 0 < fraction < SMALLEST_SHARE else f"at least {fraction:.1%}"


def share_interval(low: float | None, high: float | None) -> str:
    if low is not None and high is not None and 0 <= low <= high < SMALLEST_SHARE:
        return share(high)
    return interval(low, high, signed_share)


def signed_share(fraction: float) -> str:
    return minus(f"{fraction:z.1%}")


def amount(value: float) -> str:
    """Of money, hours or sandboxes."""
    return minus(significant(value))


def rough_count(count: int) -> str:
    """An estimate of how many are needed: rounded up, to two significant figures."""
    step = 10 ** max(0, len(str(count)) - 2)
    return f"{math.ceil(count / step) * step:,}"


def minus(text: str) -> str:
    return text.replace("-", "\N{MINUS SIGN}")


def size(byte_count: float | None) -> str:
    """In decimal units, as links are rated."""
    if byte_count is None:
        return MISSING
    if round(byte_count) < 1000:
        return f"{round(byte_count)} B"
    return _in_largest_unit(byte_count, _BYTE_UNITS)


def percent(fraction: float | None) -> str:
    return MISSING if fraction is None else f"{significant(fraction * 100)}%"


def ratio(value: float | None) -> str:
    return MISSING if value is None else f"{significant(value)}×"


def interval(low: float | None, high: float | None, show: Callable[[float], str] = duration) -> str:
    return "no interval" if low is None or high is None else f"{show(low)} to {show(high)}"


def _in_largest_unit(value: float, units: tuple[tuple[float, str], ...]) -> str:
    # The unit goes by the rounded figure, so that 999.7 ms reads 1.00 s. The figure is rounded once, in it.
    fitting = (unit for unit in units if abs(float(f"{value / unit[0]:.2e}")) >= 1)
    scale, name = max(fitting, default=units[0])
    return f"{significant(value / scale)} {name}"
