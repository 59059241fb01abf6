"""The tax that rollouts were seen to pay. It needs no formula and no profile."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from measurements.statistics.intervals import MIN_UNITS, share_interval
from measurements.statistics.summary_part import SummaryPart
from measurements.statistics.windows.blocks import UNIT_BLOCKS, MeasuredTime
from measurements.statistics.windows.tally import Tally

Times = tuple[int, int, int]
"""Waiting for the model; all of the time; and all of it had no rollout failed."""


class ObservedTax(SummaryPart):
    tax: float
    low: float | None = None
    high: float | None = None
    without_failures: float | None = None
    units: int = 0


def observed_tax(tally: Tally, concurrency: int) -> ObservedTax | None:
    """None until a rollout, or a whole batch, has ended."""
    by_unit: dict[int, list[Times]] = defaultdict(list)
    for unit, times in _of_batches(tally, concurrency) if tally.batches else _of_bins(tally):
        if times[1]:
            by_unit[unit].append(times)
    if not by_unit:
        return None
    sums = np.array([_total(by_unit[unit]) for unit in sorted(by_unit)], float)
    waited, whole, of_successes = sums.sum(axis=0)
    low = high = None
    if len(sums) >= MIN_UNITS:
        # Neighbouring blocks share slow spells. Counted as ten, they held the truth in as few as 88% of runs.
        independent = len(sums) if MeasuredTime(tally.starts_us).has_enough_windows else MIN_UNITS
        low, high = share_interval(sums[:, 1] - sums[:, 0], sums[:, 1], independent)
    return ObservedTax(
        tax=1 - waited / whole,
        low=low,
        high=high,
        without_failures=1 - waited / of_successes if of_successes else None,
        units=len(sums),
    )


def _total(times: Iterable[Times]) -> list[int]:
    return [sum(column) for column in zip(*times, strict=True)]


def _of_bins(tally: Tally) -> Iterator[tuple[int, Times]]:
    measured = MeasuredTime(tally.starts_us)
    for each in tally.bins.placed():
        sums, lives = each.sums, each.sums.waited_us + each.sums.environment_us
        unit = measured.unit(each.round, (each.from_us + each.to_us) // 2)
        yield unit, (sums.waited_us, lives + sums.failed_lives_us, lives)


def _of_batches(tally: Tally, concurrency: int) -> Iterator[tuple[int, Times]]:
    whole = sorted(key for key, batch in tally.batches.items() if batch.ended >= concurrency)
    by_window = MeasuredTime(tally.starts_us).has_enough_windows
    for place, key in enumerate(whole):
        batch = tally.batches[key]
        unit = key[0] if by_window else place * UNIT_BLOCKS // len(whole)
        yield unit, (batch.longest_wait_us, batch.wall_us, batch.wall_of_successes_us)
