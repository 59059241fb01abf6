"""One value a unit, with their median: all that a comparison needs."""

import numpy as np

from measurements.statistics.intervals import Floats, median, quantile_interval
from measurements.statistics.stored import Stored

# Bounds a summary's size and a comparison's work.
MAX_UNIT_VALUES = 2000
# Odd, so that the middle one of evenly spaced quantiles is the median itself.
THINNED_VALUES = 501


class Distribution(Stored):
    trials: int
    units: int = 0
    median: float | None = None
    median_low: float | None = None
    median_high: float | None = None
    unit_values: tuple[float, ...] = ()
    """Ascending. Past MAX_UNIT_VALUES, evenly spaced quantiles of them."""
    unit_rounds: tuple[int, ...] = ()
    """The round of each of `unit_values`. Empty where a round is unknown or the values are thinned."""


def distribution_of(values: Floats, rounds: Floats, trials: int) -> Distribution:
    order = np.lexsort((rounds, values))
    values, rounds = values[order], rounds[order]
    low, high = quantile_interval(values, 0.5)
    thinned = len(values) > MAX_UNIT_VALUES
    kept = np.quantile(values, np.linspace(0, 1, THINNED_VALUES)) if thinned else values
    return Distribution(
        trials=trials,
        units=len(values),
        median=median(values),
        median_low=low,
        median_high=high,
        unit_values=kept.tolist(),
        unit_rounds=() if thinned or np.isnan(rounds).any() else rounds.astype(int).tolist(),
    )
