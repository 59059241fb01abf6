"""A job's starts as a line before some first-come servers, and the own times that this leaves them."""

from collections.abc import Callable
from math import isqrt
from typing import Any, Self

import numpy as np

from measurements.jobs.in_flight import ROUNDING
from measurements.statistics.intervals import Floats, Ints

LEAST_QUEUED = 6
# A start that failed while it waited, or a clock's rounding, gives a few impossible times.
MOST_IMPOSSIBLE = 0.01
# Two samples of one distribution pass this Kolmogorov-Smirnov distance once in a hundred.
MOST_DISTANCE = 1.63
# Times that vary by a smaller share are as good as equal.
CLOCKWORK = 0.05


class Served:
    def __init__(self, seconds: Floats, waits: Floats, slack: float) -> None:
        self.waits, self.own, self._slack = waits, seconds - waits, slack
        self._seconds = seconds
        self.is_queued = waits > slack
        self._of_queued = self.own[self.is_queued]
        self.queued = len(self._of_queued)

    @property
    def is_possible(self) -> bool:
        """A start with no time of its own would have waited for itself."""
        return bool((self._of_queued < ROUNDING).sum() <= MOST_IMPOSSIBLE * self.queued)

    @property
    def entropy(self) -> float:
        """Of the own times, by Vasicek's estimate. Unlike their variance, it is not ruled by a long tail."""
        width = isqrt(len(self.own))
        own = np.pad(np.sort(self.own), width, "edge")
        return float(np.log(own[2 * width :] - own[: -2 * width] + self._slack).sum())

    @property
    def left(self) -> float:
        """The share of the recorded times' variance that is still in the own times."""
        return float(self.own.var() / (self._seconds.var() or ROUNDING))

    @property
    def unevenness(self) -> float:
        """The squared coefficient of variation of the own times of those that waited."""
        own = self._of_queued
        return float(own.var() / own.mean() ** 2) if own.sum() > 0 else np.inf

    @property
    def is_clockwork(self) -> bool:
        return bool(self.own.std() < CLOCKWORK * self.own.mean())

    @property
    def is_of_one_kind(self) -> bool:
        """The own times of those that waited and of the others could be from one distribution."""
        both = np.sort(self._of_queued), np.sort(self.own[~self.is_queued])
        one, other = (np.searchsorted(each, self.own + self._slack) / len(each) for each in both)
        return bool(np.abs(one - other).max() <= MOST_DISTANCE * np.sqrt(sum(1 / len(each) for each in both)))

    def ratio(self, average: Callable[[Floats], Any] = np.mean) -> float:
        """Of the own times of those that did not wait to those of the others."""
        if self.queued < LEAST_QUEUED or (usual := average(self._of_queued)) <= self._slack:
            return np.inf
        return float(average(self.own[~self.is_queued]) / usual)


class StartLine:
    """Starts, in the order in which they are served."""

    def __init__(self, requests: Floats, seconds: Floats, order: Ints | None = None) -> None:
        self._given = requests, seconds
        self.order = np.argsort(requests, kind="stable") if order is None else order
        self.requests, self.seconds = requests[self.order], seconds[self.order]
        self.ends = self.requests + self.seconds
        self._freed = np.sort(self.ends)
        self.slack = ROUNDING + 0.01 * float(np.quantile(seconds, 0.01))
        """A time that is short beside any start."""
        ended = np.searchsorted(self._freed, self.requests + ROUNDING)
        self.in_flight = np.arange(1, len(seconds) + 1) - ended
        """As each was requested, with itself."""
        self.peak = max(1, int(self.in_flight.max()))
        self.moments, self.bursts = self.together(0), self.together(self.slack)

    def as_ended(self, within: float) -> Self:
        """With requests that follow each other so closely in the order of their ends."""
        return type(self)(*self._given, self.order[np.lexsort((self.ends, self.together(within)))])

    def served_by(self, servers: int) -> Served:
        """With that many, the nth start gets a server once n less that many have ended."""
        waits = np.zeros(len(self.ends))
        waits[servers:] = np.maximum(self._freed[:-servers] - self.requests[servers:], 0)
        return Served(self.seconds, waits, self.slack)

    def together(self, within: float) -> Ints:
        return np.cumsum(np.diff(np.sort(self.requests), prepend=0) > within)
