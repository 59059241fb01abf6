"""What every 95% interval here is made of."""

import math
from functools import lru_cache

import numpy as np
import scipy  # loads scipy.special on first use, which spares most commands 0.4 s
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

TAIL = 0.025
# With five units, even the smallest and the largest miss the median 6.25% of the time.
MIN_UNITS = 6
# No clock of ours is finer. An imported time below it counts as zero, as dividing by it could overflow.
NANOSECOND_MS = 1e-6
# Fixed, so that the same samples give the same interval on every page and host.
SEED = 1
SHARE_RESAMPLES = 4000


@lru_cache(maxsize=1024)
def bootstrap_tail(units: int) -> float:
    """The share to cut from each end of a bootstrap. It is under 2.5%, as few units understate the spread."""
    score = math.sqrt(units / (units - 1)) * scipy.special.stdtrit(units - 1, 1 - TAIL)
    return float(scipy.special.ndtr(-score))


def bootstrap_interval(estimates: Floats, units: int) -> tuple[float, float]:
    cut = int(bootstrap_tail(units) * len(estimates))
    ordered = np.sort(estimates)
    return float(ordered[cut]), float(ordered[-1 - cut])


def share_interval(parts: Floats, wholes: Floats, independent: int) -> tuple[float, float]:
    """Of the sum of `parts` over that of `wholes`, which have a value for each unit."""
    counts = resample_counts(len(parts), SHARE_RESAMPLES).T
    return bootstrap_interval((counts @ parts) / (counts @ wholes), independent)


@lru_cache(maxsize=16)
def resample_counts(units: int, resamples: int, stream: int = 0) -> NDArray[np.int16]:
    """How often each unit (row) is drawn in each resample (column). Streams are independent."""
    drawn = np.random.default_rng([SEED, stream]).integers(units, size=(units, resamples))
    cells = (drawn * resamples + np.arange(resamples)).ravel()
    counts = np.bincount(cells, minlength=drawn.size).reshape(drawn.shape).astype(np.int16)
    counts.flags.writeable = False
    return counts
