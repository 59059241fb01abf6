"""One moment from which many trials count their start."""

from threading import Barrier

from workers.probes.timing.stopwatch import now_ns

# Time for every trial's thread to get from the barrier to its wait for the intended start.
LEAD_NS = 10_000_000
LEAD_NS_PER_TRIAL = 200_000


def lead_ns(trials: int) -> int:
    return LEAD_NS + LEAD_NS_PER_TRIAL * trials


class StartingLine:
    """Fixes one moment for a group of trials, once all of them are ready."""

    def __init__(self, trials: int) -> None:
        self._barrier = Barrier(trials, action=self._choose_moment)
        self._at_ns = 0

    def wait(self) -> int:
        self._barrier.wait()
        return self._at_ns

    def _choose_moment(self) -> None:
        self._at_ns = now_ns() + lead_ns(self._barrier.parties)
