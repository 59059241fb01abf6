"""Quantiles of values in ascending order, and their distribution-free intervals."""

from collections.abc import Sequence
from functools import lru_cache
from math import log

import numpy as np

from measurements.statistics.intervals import MIN_UNITS, TAIL


def quantile(ordered: Sequence[float], share: float) -> float:
    """What `np.quantile` gives, to the last bit, without a set-up that costs a short series far more."""
    below, part = divmod((len(ordered) - 1) * share, 1)
    low, high = ordered[int(below)], ordered[min(int(below) + 1, len(ordered) - 1)]
    return low + (high - low) * part if part < 0.5 else high - (high - low) * (1 - part)


def median(ordered: Sequence[float]) -> float:
    return (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


def quantile_interval(ordered: Sequence[float], share: float) -> tuple[float | None, float | None]:
    """The order statistics that each miss the quantile at most 2.5% of the time, where there are such."""
    n = len(ordered)
    if n < MIN_UNITS:
        return None, None
    below, above = _ranks_to_cut(n, share), _ranks_to_cut(n, 1 - share)
    return None if below is None else ordered[below], None if above is None else ordered[n - 1 - above]


@lru_cache(maxsize=1024)
def _ranks_to_cut(n: int, share: float) -> int | None:
    """The largest k at which a binomial's chance of at most k is within TAIL."""
    # Summed here from logarithms, since loading scipy for it would cost every run and import 0.4 s.
    ranks = np.arange(1, int(n * share) + 1)
    steps = np.log((n + 1 - ranks) / ranks * (share / (1 - share)))
    chances = np.exp(np.append(n * log(1 - share), steps).cumsum())
    safe = int(np.count_nonzero(chances.cumsum() <= TAIL))
    return safe - 1 if safe else None
