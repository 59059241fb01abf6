"""One value a unit, with their median: all that a comparison needs."""

from collections.abc import Mapping, Sequence
from typing import Any

from measurements.statistics.quantiles import median, quantile, quantile_interval
from measurements.statistics.summary_part import SummaryPart

# Bounds a summary's size and a comparison's work.
MAX_UNIT_VALUES = 2000
# Odd, so that the middle one of evenly spaced quantiles is the median itself.
THINNED_VALUES = 501


class Distribution(SummaryPart):
    trials: int
    units: int = 0
    median: float | None = None
    median_low: float | None = None
    median_high: float | None = None
    unit_values: tuple[float, ...] = ()
    """Ascending. Past MAX_UNIT_VALUES, evenly spaced quantiles of them."""
    unit_rounds: tuple[int, ...] = ()
    """The round of each of `unit_values`. Empty where a round is unknown or the values are thinned."""


def distribution_fields(
    by_unit: Mapping[int, float], round_of_unit: Sequence[int | None], trials: int
) -> dict[str, Any]:
    """Those of a Distribution, for it or for a class that extends it."""
    values = sorted(by_unit.values())
    low, high = quantile_interval(values, 0.5)
    fields = {
        "trials": trials,
        "units": len(values),
        "median": median(values),
        "median_low": low,
        "median_high": high,
    }
    if len(values) > MAX_UNIT_VALUES:
        shares = (step / (THINNED_VALUES - 1) for step in range(THINNED_VALUES))
        return fields | {"unit_values": [quantile(values, share) for share in shares]}
    rounds = [round_of_unit[unit] for unit in by_unit]
    paired = [] if None in rounds else sorted(zip(by_unit.values(), rounds, strict=True))
    return fields | {"unit_values": values, "unit_rounds": [round for _, round in paired]}
