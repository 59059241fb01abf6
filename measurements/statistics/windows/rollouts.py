"""What a series of rollouts shows beyond its timings."""

from bisect import bisect_left
from collections import Counter
from itertools import accumulate

from measurements.samples import LOST, RESET, Case
from measurements.statistics.summary_part import SummaryPart
from measurements.statistics.windows.bins import PlacedBin
from measurements.statistics.windows.host_cost import HostCost, host_cost
from measurements.statistics.windows.observed_tax import ObservedTax, observed_tax
from measurements.statistics.windows.tally import Tally

# In a shorter window most of the time is the ramp or the drain.
LEAST_LIVES_A_WINDOW = 2


class Casualties(SummaryPart):
    """Rollouts that failed in one way, with their ages to three significant figures."""

    count: int
    youngest_ms: float
    median_ms: float
    oldest_ms: float


class RolloutsSummary(SummaryPart):
    observed: ObservedTax | None = None
    per_minute: float | None = None
    """Those that succeeded, between the ramp and the drain."""
    mean_in_flight: float | None = None
    mean_life_ms: float | None = None
    """Of those that succeeded."""
    lost: Casualties | None = None
    reset: Casualties | None = None
    window_is_short: bool = False
    cost: HostCost | None = None


def summarize_rollouts(case: Case, tally: Tally) -> RolloutsSummary:
    bins = tally.bins.placed()
    succeeded = sum(each.sums.ended - each.sums.failed for each in bins)
    waited_us = sum(each.sums.waited_us for each in bins)
    lives_us = tally.real_us(waited_us + sum(each.sums.environment_us for each in bins), waited_us)
    life_us = lives_us / succeeded if succeeded else 0
    # Batches have no ramp: each starts and drains as it does in training.
    counted = bins if tally.batches else _between_ramp_and_drain(bins, tally, life_us)
    seconds = sum(each.to_us - each.from_us for each in counted) / 1e6
    # The last start comes before the window's end, by about the gap between two starts.
    window_us = (
        max((last - first for first, last in tally.starts_us.values()), default=0)
        + life_us / case.concurrency
    )
    return RolloutsSummary(
        observed=observed_tax(tally, case.concurrency),
        per_minute=60 * sum(each.sums.ended - each.sums.failed for each in counted) / seconds
        if counted
        else None,
        mean_in_flight=sum(each.in_flight for each in counted) / len(counted) if counted else None,
        mean_life_ms=life_us / 1000 or None,
        lost=_casualties(tally.ages[LOST]),
        reset=_casualties(tally.ages[RESET]),
        window_is_short=not tally.batches and window_us < LEAST_LIVES_A_WINDOW * life_us,
        cost=host_cost(tally.kept.samples),
    )


def _between_ramp_and_drain(bins: list[PlacedBin], tally: Tally, life_us: float) -> list[PlacedBin]:
    def is_between(each: PlacedBin) -> bool:
        first, last = tally.starts_us.get(each.round, (0, 0))
        return first + life_us <= (each.from_us + each.to_us) / 2 <= last

    return list(filter(is_between, bins)) if life_us else []


def _casualties(ages: Counter[float]) -> Casualties | None:
    if not (ordered := sorted(ages)):
        return None
    so_far = list(accumulate(ages[age] for age in ordered))
    middle = ordered[bisect_left(so_far, so_far[-1] / 2)]
    return Casualties(count=so_far[-1], youngest_ms=ordered[0], median_ms=middle, oldest_ms=ordered[-1])
