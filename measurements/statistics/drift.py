"""Did a series get slower or faster while it was measured: its last third against its first."""

from collections import defaultdict
from collections.abc import Mapping

from measurements.statistics.comparison import compare
from measurements.statistics.distribution import Distribution, distribution_fields
from measurements.statistics.intervals import MIN_UNITS
from measurements.statistics.summary_part import SummaryPart
from measurements.statistics.trials import Trials, median_of

# Each third then has enough units for an interval.
MIN_DRIFT_UNITS = 3 * MIN_UNITS
# Hosts wander by several percent over a run. A change of a fifth is more than that.
DRIFT_MARGIN = 0.2


class Drift(SummaryPart):
    ratio: float
    """The median of the last third of the units over that of the first third."""
    low: float | None = None
    high: float | None = None
    flagged: bool = False
    """The interval excludes 1, and the ratio is beyond DRIFT_MARGIN."""

    def is_like(self, other: "Drift | None") -> bool:
        """Whether both ratios are beyond the margin, in the same direction."""
        return other is not None and _direction(self.ratio) == _direction(other.ratio) != 0


def measure_drift(trials: Trials, timed: Mapping[int, list[float]]) -> Drift | None:
    """From one metric's times by trial. None where there are too few units, or no ratio."""
    if len(timed) < MIN_DRIFT_UNITS:
        return None
    pooled: dict[int, list[float]] = defaultdict(list)
    place_in_time = trials.place_in_time
    for trial, times in timed.items():
        pooled[place_in_time[trial]] += times
    if len(pooled) < MIN_DRIFT_UNITS:
        return None
    places, third = sorted(pooled), len(pooled) // 3
    first, last = (
        distribution_of([median_of(pooled[place]) for place in part])
        for part in (places[:third], places[-third:])
    )
    found = compare(last, first, paired=False)
    if found.ratio is None:
        return None
    excludes_one = found.low is not None and found.high is not None and not found.low <= 1 <= found.high
    flagged = excludes_one and _direction(found.ratio) != 0
    return Drift(ratio=found.ratio, low=found.low, high=found.high, flagged=flagged)


def distribution_of(values: list[float]) -> Distribution:
    return Distribution(**distribution_fields(dict(enumerate(values)), [None] * len(values), len(values)))


def _direction(ratio: float) -> int:
    return (ratio > 1 + DRIFT_MARGIN) - (ratio < 1 - DRIFT_MARGIN)
