"""Finds the most rollouts that a job keeps in flight, and how promptly it launches them."""

import numpy as np

from measurements.jobs.in_flight import InFlight
from measurements.jobs.schedule.clock import JobClock
from measurements.jobs.schedule.numbered import places
from measurements.statistics.intervals import Floats, Ints

# A trainer that also limits staleness holds most rollouts back, so a few exact handovers count as a cap too.
EXACT_SHARE, LEAST_EXACT = 0.1, 3
# Launching a step's rollouts takes a little time in any trainer.
BRIEF_LAUNCH = 0.05


def find_slots(clock: JobClock) -> int | None:
    """The peak in flight, if rollouts began as others ended."""
    lives = clock.ends - clock.begins
    # An end that is logged a little after its slot was handed on would raise the peak.
    peaks = {InFlight(clock.begins, np.maximum(lives - early, 0)).peak() for early in (0, clock.moment)}
    waits = {peak: np.abs(its) for peak in sorted(peaks, reverse=True) if len(its := _handovers(clock, peak))}
    if not waits:
        return None
    slots = min(waits, key=lambda peak: np.median(waits[peak]))
    exact = (waits[slots] <= 0.1 * min(clock.moment, lives.mean() / slots)).sum()
    is_often_exact = exact >= max(LEAST_EXACT, EXACT_SHARE * len(waits[slots]))
    return slots if is_often_exact or np.median(waits[slots]) <= clock.moment else None


def handover_seconds(clock: JobClock, slots: int | None) -> float:
    """How long a slot stays empty between two rollouts."""
    waits = _handovers(clock, slots) if slots else np.empty(0)
    prompt = waits[np.abs(waits) <= clock.moment]
    return max(0, float(prompt.mean())) if len(prompt) else 0


def launch_seconds(clock: JobClock, slots: int | None) -> float:
    """Between two rollouts that wait for no slot, where they come at a steady rate or all within a moment."""
    order, batches = _in_batches(clock)
    wave = slots or ((clock.steps == 0).sum() if clock.is_asynchronous else len(order))
    place = places(batches)
    gaps = np.diff(clock.begins[order], prepend=0)[(place > 0) & (place < wave)]
    if not len(gaps):
        return 0
    low, usual, high = np.quantile(gaps, [0.25, 0.5, 0.75])
    if gaps.sum() <= BRIEF_LAUNCH * clock.seconds[: batches[-1] + 1].sum():
        return float(gaps.mean())
    return float(usual) if high - low <= usual / 2 else 0


def _handovers(clock: JobClock, slots: int) -> Floats:
    """For each rollout past the first `slots`: from the end that freed its slot to its own beginning."""
    order, batches = _in_batches(clock)
    ends = clock.ends[order][np.lexsort((clock.ends[order], batches))]
    later = np.flatnonzero(places(batches) >= slots)
    return clock.begins[order][later] - ends[later - slots]


def _in_batches(clock: JobClock) -> tuple[Ints, Ints]:
    """A synchronous step begins with all of its slots free."""
    batches = np.zeros_like(clock.steps) if clock.is_asynchronous else clock.steps
    order = np.argsort(batches, kind="stable")
    return order, batches[order]
