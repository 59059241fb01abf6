"""What every 95% interval here is made of."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import special

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

TAIL = 0.025
# With five units, even the smallest and the largest miss the median 6.25% of the time.
MIN_UNITS = 6
# No clock of ours is finer. An imported time below it counts as zero, as dividing by it could overflow.
NANOSECOND_MS = 1e-6
# Fixed, so that the same samples give the same interval on every page and host.
SEED = 1


def quantile(ordered: Floats, share: float) -> float:
    """What `np.quantile` gives, to the last bit, without a set-up that costs a short series far more."""
    below, part = divmod((len(ordered) - 1) * share, 1)
    low, high = float(ordered[int(below)]), float(ordered[min(int(below) + 1, len(ordered) - 1)])
    return low + (high - low) * part if part < 0.5 else high - (high - low) * (1 - part)


def median(ordered: Floats) -> float:
    return float(ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


def quantile_interval(ordered: Floats, share: float) -> tuple[float | None, float | None]:
    """The order statistics that each miss the quantile at most 2.5% of the time, where there are such."""
    n = len(ordered)
    if n < MIN_UNITS:
        return None, None
    below, above = _ranks_to_cut(n, share), _ranks_to_cut(n, 1 - share)
    return (
        None if below is None else float(ordered[below]),
        None if above is None else float(ordered[n - 1 - above]),
    )


@lru_cache(maxsize=1024)
def _ranks_to_cut(n: int, share: float) -> int | None:
    # The answer is within sqrt(n) of the expected rank, so a huge series need not try them all.
    expected = int(n * share)
    ranks = np.arange(max(0, expected - 2 * math.isqrt(n) - 2), expected + 1)
    safe = ranks[special.bdtr(ranks, n, share) <= TAIL]
    return int(safe[-1]) if len(safe) else None


@lru_cache(maxsize=1024)
def bootstrap_tail(units: int) -> float:
    """The share to cut from each end of a bootstrap. It is under 2.5%, as few units understate the spread."""
    return float(special.ndtr(-math.sqrt(units / (units - 1)) * special.stdtrit(units - 1, 1 - TAIL)))


def bootstrap_interval(estimates: Floats, units: int) -> tuple[float, float]:
    cut = int(bootstrap_tail(units) * len(estimates))
    ordered = np.sort(estimates)
    return float(ordered[cut]), float(ordered[-1 - cut])


@lru_cache(maxsize=16)
def resample_counts(units: int, resamples: int, stream: int = 0) -> NDArray[np.int16]:
    """How often each unit (row) is drawn in each resample (column). Streams are independent."""
    drawn = np.random.default_rng([SEED, stream]).integers(units, size=(units, resamples))
    cells = (drawn * resamples + np.arange(resamples)).ravel()
    counts = np.bincount(cells, minlength=drawn.size).reshape(drawn.shape).astype(np.int16)
    counts.flags.writeable = False
    return counts
