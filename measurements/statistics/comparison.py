"""Is A faster than B: a ratio of medians, its interval and a verdict."""

import math
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from itertools import pairwise

import numpy as np

from measurements.statistics.distribution import Distribution
from measurements.statistics.intervals import (
    MIN_UNITS,
    NANOSECOND_MS,
    SEED,
    Floats,
    Ints,
    bootstrap_interval,
    resample_counts,
)

# A difference under 5% is not worth changing backend for, and hosts drift by as much.
MARGIN = 0.05
# At six units each tail is 0.24% of the resamples, which still leaves nine beyond each bound.
RESAMPLES = 4000
# An estimate past this says only that the ratio sits on the edge of the margin.
MAX_TRIALS_NEEDED = 1_000_000


class Verdict(StrEnum):
    FASTER = "faster"
    SLOWER = "slower"
    SAME = "same"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True)
class Comparison:
    ratio: float | None = None
    """A's median over B's."""
    low: float | None = None
    high: float | None = None
    verdict: Verdict = Verdict.INCONCLUSIVE
    trials_needed: int | None = None
    """When inconclusive: about how many trials of each backend, in all, would decide it."""
    paired: bool = False
    """Whether rounds were in fact paired. Imported series may have none."""
    why_no_interval: str = ""


# A page's headline, ranks and table of pairs ask about the same pairs.
@lru_cache(maxsize=128)
def compare(a: Distribution | None, b: Distribution | None, paired: bool) -> Comparison:
    """Pass `paired` for two series of one run. None stands for a metric that was not measured."""
    if a is None or b is None or a.median is None or b.median is None:
        return Comparison(why_no_interval="no successful sample to compare")
    if min(a.median, b.median) < NANOSECOND_MS:
        return Comparison(why_no_interval="a median is zero, so there is no ratio")
    ratio = a.median / b.median
    fewest = min(a, b, key=lambda each: (each.units, each.trials))
    if fewest.units < MIN_UNITS:
        return Comparison(
            ratio,
            trials_needed=math.ceil(MIN_UNITS * fewest.trials / fewest.units),
            why_no_interval=f"fewer than {MIN_UNITS} successful trials or bursts",
        )

    rounds_a, rounds_b = set(a.unit_rounds), set(b.unit_rounds)
    paired = paired and len(rounds_a & rounds_b) >= MIN_UNITS
    if paired:
        rounds = tuple(sorted(rounds_a | rounds_b))
        medians = [_medians_by_round(each.unit_values, each.unit_rounds, rounds) for each in (a, b)]
        units = min(len(rounds_a), len(rounds_b))
    else:
        # Streams go by value, so that swapping A and B gives exactly the reciprocal interval.
        stream = int((a.unit_values, a.units) > (b.unit_values, b.units))
        medians = [
            _medians_by_unit(a.unit_values, a.units, stream),
            _medians_by_unit(b.unit_values, b.units, 1 - stream),
        ]
        units = fewest.units
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        ratios = medians[0] / medians[1]
    low, high = bootstrap_interval(ratios[~np.isnan(ratios)], units)
    if low == 0 or math.isinf(high):
        return Comparison(ratio, paired=paired, why_no_interval="too many values are zero")

    verdict = judge(ratio, low, high)
    needed = _trials_needed(ratio, low, high, fewest.trials) if verdict is Verdict.INCONCLUSIVE else None
    return Comparison(ratio, low, high, verdict, needed, paired)


def judge(ratio: float, low: float, high: float) -> Verdict:
    if high < 1 and ratio < 1 - MARGIN:
        return Verdict.FASTER
    if low > 1 and ratio > 1 + MARGIN:
        return Verdict.SLOWER
    if low >= 1 - MARGIN and high <= 1 + MARGIN:
        return Verdict.SAME
    return Verdict.INCONCLUSIVE


def _trials_needed(ratio: float, low: float, high: float, trials: int) -> int | None:
    """If the ratio stays where it is and the interval narrows with the square root of the trials."""
    if ratio > 1 + MARGIN:
        goals = [(low, 1.0)]
    elif ratio < 1 - MARGIN:
        goals = [(high, 1.0)]
    else:
        goals = [(low, 1 - MARGIN), (high, 1 + MARGIN)]
    if any(goal == ratio for _, goal in goals):
        return None
    narrowing = max(math.log(bound / ratio) / math.log(goal / ratio) for bound, goal in goals)
    needed = max(trials + 1, math.ceil(trials * narrowing**2))
    return needed if needed <= MAX_TRIALS_NEEDED else None


# A table of pairs needs each backend's resampled medians many times over, hence the caches.
@lru_cache(maxsize=256)
def _medians_by_round(
    unit_values: tuple[float, ...], unit_rounds: tuple[int, ...], rounds: tuple[int, ...]
) -> Floats:
    """The median in each resample of `rounds`, or NaN where it drew none in which this backend succeeded."""
    counts = resample_counts(len(rounds), RESAMPLES)
    drawn_so_far = counts[np.searchsorted(rounds, unit_rounds)].astype(np.int32)
    # Several times as fast as numpy's cumsum down the rows.
    for above, row in pairwise(drawn_so_far):
        row += above
    drawn = drawn_so_far[-1]
    middles = [
        (drawn_so_far < rank).sum(axis=0, dtype=np.int16) for rank in ((drawn + 1) // 2, drawn // 2 + 1)
    ]
    return np.where(drawn > 0, np.take(unit_values, middles, mode="clip").mean(axis=0), np.nan)


@lru_cache(maxsize=256)
def _medians_by_unit(unit_values: tuple[float, ...], units: int, stream: int) -> Floats:
    """The median in each resample of the units."""
    ranks = np.linspace(0, units - 1, len(unit_values))
    middles, places = _resampled_middles(units, stream)
    return np.asarray(np.interp(middles, ranks, unit_values)[places].mean(axis=0))


@lru_cache(maxsize=32)
def _resampled_middles(units: int, stream: int) -> tuple[Floats, Ints]:
    """The ranks that come up as a middle, and which two of them each resample has.

    Only a resample's middle matters, and the k-th smallest of n uniform draws follows Beta(k, n + 1 - k).
    Drawing that directly costs the same for a million units as for six.
    """
    random = np.random.default_rng([SEED, stream])
    middle = (units + 1) // 2
    lower = random.beta(middle, units + 1 - middle, RESAMPLES)
    upper = lower if units % 2 else lower + (1 - lower) * random.beta(1, units - middle, RESAMPLES)
    middles, places = np.unique(np.floor(np.concatenate([lower, upper]) * units), return_inverse=True)
    return middles, places.reshape(2, RESAMPLES)
