"""How many rollouts were under way at each moment."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from measurements.statistics.intervals import Floats, Ints

POINTS = 240
# A microsecond covers the rounding of a start plus a duration.
ROUNDING = 1e-6


class InFlight:
    def __init__(self, starts: ArrayLike, seconds: ArrayLike) -> None:
        self._starts, self._ends = np.sort(starts), np.sort(np.add(starts, seconds))

    def at(self, moments: Floats, starting_within: float = 0) -> Ints:
        """One that ends at a moment is not counted, since its slot passes to one that starts then."""
        begun = np.searchsorted(self._starts, moments + starting_within, "right")
        return begun - np.searchsorted(self._ends, moments + ROUNDING, "right")

    def peak(self) -> int:
        return self._peak

    @cached_property
    def _peak(self) -> int:
        ended = np.searchsorted(self._ends, self._starts + ROUNDING, "right")
        return max(1, int((np.arange(1, len(ended) + 1) - ended).max()))

    def mean_during(self, starts: Floats, seconds: Floats) -> Floats:
        """At least 1, since whoever asks is in flight too."""
        sums = self._seconds_until(starts + seconds) - self._seconds_until(starts)
        return np.maximum(1, sums / np.maximum(seconds, 1e-3))

    def _seconds_until(self, moments: Floats) -> Floats:
        def since(times: Floats) -> Floats:
            count = np.searchsorted(times, moments)
            return np.asarray(count * moments - np.append(0, np.cumsum(times))[count])

        return since(self._starts) - since(self._ends)

    def over_time(self) -> list[tuple[float, float]]:
        """For equal parts of the job: the seconds from its start to the part's, and the most in flight."""
        first, last = self._starts[0], self._ends[-1]
        if not last > first:
            return []
        edges = np.linspace(first, last, POINTS + 1)
        most = self.at(edges)
        np.maximum.at(most, np.searchsorted(edges, self._starts, "right") - 1, self.at(self._starts))
        return list(zip((edges - first).round(3).tolist(), most.tolist(), strict=True))
