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
        """For equal parts of the job: the seconds from its start to the part's, and the mean in flight."""
        starts, ends = self._starts - self._starts[0], self._ends - self._starts[0]
        if not ends[-1] > 0:
            return []
        edges = np.linspace(0, ends[-1], POINTS + 1)
        means = np.diff(_time_since(starts, edges) - _time_since(ends, edges)) / edges[1]
        return list(zip(edges[:-1].round(3).tolist(), means.clip(0).round(2).tolist(), strict=True))


def _time_since(ordered: Floats, moments: Floats) -> Floats:
    """At each moment, the sum of the times since each of `ordered` that has passed."""
    passed = np.searchsorted(ordered, moments)
    return np.asarray(passed * moments - np.append(0, ordered.cumsum())[passed])
