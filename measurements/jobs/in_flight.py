"""How many rollouts were under way at each moment."""

from collections.abc import Sequence

import numpy as np

from measurements.statistics.intervals import Floats, Ints

POINTS = 240


class InFlight:
    def __init__(self, starts: Sequence[float], seconds: Sequence[float]) -> None:
        self._starts, self._ends = np.sort(starts), np.sort(np.add(starts, seconds))

    def at(self, moments: Floats, starting_within: float = 0) -> Ints:
        """One that ends at a moment is not counted, since its slot passes to one that starts then."""
        begun = np.searchsorted(self._starts, moments + starting_within, "right")
        # A microsecond covers the rounding of a start plus a duration.
        return begun - np.searchsorted(self._ends, moments + 1e-6, "right")

    def peak(self) -> int:
        return max(1, int(self.at(self._starts).max()))

    def over_time(self) -> list[tuple[float, float]]:
        """For equal parts of the job: the seconds from its start to the part's, and the most in flight."""
        first, last = self._starts[0], self._ends[-1]
        if not last > first:
            return []
        edges = np.linspace(first, last, POINTS + 1)
        most = self.at(edges)
        np.maximum.at(most, np.searchsorted(edges, self._starts, "right") - 1, self.at(self._starts))
        return list(zip((edges - first).round(3).tolist(), most.tolist(), strict=True))
