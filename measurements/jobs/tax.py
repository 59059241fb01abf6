"""The tax that recorded rollouts paid."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

import numpy as np

from measurements.jobs.rollout import StepTotals
from measurements.statistics.intervals import MIN_UNITS, share_interval
from measurements.statistics.summary_part import SummaryPart
from measurements.statistics.windows.blocks import UNIT_BLOCKS

# More iterations than this are pooled with their neighbours, which keeps the resampling quick.
MOST_UNITS = 200


class Cost(NamedTuple):
    """Of a rollout that has a total."""

    total: float
    taxed: float
    unknown: float = 0
    started: float = 0
    iteration: Hashable = ""
    step: StepTotals | None = None


class JobTax(SummaryPart):
    tax: float
    tax_high: float
    """If all of the unknown time was the environment's."""
    low: float | None = None
    high: float | None = None
    """The 95% interval of `tax`."""
    iterations: int = 0
    """Where the tax is a share of these, and not of the rollouts' own time."""


def job_tax(costs: Sequence[Cost], train_seconds: float = 0) -> JobTax | None:
    """`train_seconds` is for iterations that do not give their own."""
    iterations = iterations_of(costs)
    if iterations:
        rows = [_of_iteration(each, train_seconds) for each in iterations]
    else:
        ordered = sorted(costs, key=lambda cost: cost.started)
        rows = [(cost.total, cost.taxed, cost.taxed + cost.unknown) for cost in ordered]
    if not (rows := [row for row in rows if row[0] > 0]):
        return None
    has_units = len(iterations) >= MIN_UNITS
    # Rollouts in flight together are not independent, so neighbours are pooled, as for an observed tax.
    blocks = np.array_split(np.array(rows), min(len(rows), MOST_UNITS if has_units else UNIT_BLOCKS))
    sums = np.array([block.sum(axis=0) for block in blocks])
    whole, saved, saved_at_most = sums.sum(axis=0)
    low = high = None
    # Where only a ceiling is known, 0 is no estimate.
    if len(sums) >= MIN_UNITS and (saved or not saved_at_most):
        low, high = share_interval(sums[:, 1], sums[:, 0], len(sums) if has_units else MIN_UNITS)
    return JobTax(
        tax=min(1, saved / whole),
        tax_high=min(1, saved_at_most / whole),
        low=low,
        high=high,
        iterations=len(iterations),
    )


def iterations_of(costs: Sequence[Cost]) -> list[list[Cost]]:
    """In time order. Empty unless every rollout is in one."""
    if all(cost.step for cost in costs):
        return [[cost] for cost in costs]
    if not all(cost.iteration != "" for cost in costs):
        return []
    grouped = defaultdict(list)
    for cost in sorted(costs, key=lambda cost: cost.started):
        grouped[cost.iteration].append(cost)
    return list(grouped.values())


def training_seconds(iterations: Sequence[Sequence[Cost]]) -> float | None:
    """Where it is not logged, the usual gap between two iterations. The median ignores a restart."""
    if logged := [each[0].step.train_seconds for each in iterations if each[0].step]:
        return sum(logged) / len(logged)
    gaps = [
        later[0].started - max(cost.started + cost.total for cost in earlier)
        for earlier, later in pairwise(iterations)
    ]
    return max(0, median(gaps)) if gaps else None


def _of_iteration(rollouts: Sequence[Cost], train_seconds: float) -> tuple[float, float, float]:
    """Its length, and the least and the most that a free environment would save."""
    slowest = max(rollouts, key=lambda cost: cost.total)
    if step := slowest.step:
        wait = slowest.total if step.wait_seconds is None else step.wait_seconds
        if step.longest_model_seconds is None:
            return wait + step.train_seconds, 0, wait
        at_most = max(0, slowest.total - step.longest_model_seconds)
        return wait + step.train_seconds, min(wait, max(0, at_most - slowest.unknown)), min(wait, at_most)
    untaxed = max(cost.total - cost.taxed for cost in rollouts)
    waits = max(cost.total - cost.taxed - cost.unknown for cost in rollouts)
    return slowest.total + train_seconds, slowest.total - untaxed, slowest.total - waits
