"""Each task's time in the environment."""

from collections.abc import Sequence

import numpy as np

from measurements.jobs.rollout import TAXED
from measurements.jobs.tally import RolloutFigures
from measurements.statistics.intervals import Floats
from measurements.statistics.summary_part import SummaryPart


class SlowTask(SummaryPart):
    task: str
    rollouts: int
    mean_seconds: float
    """In the environment, without any wait for a turn to start."""
    phase: str
    """The largest part of that."""


class TaskTimes:
    def __init__(self, rollouts: Sequence[RolloutFigures], seconds: Floats) -> None:
        """`seconds` has a row for each of TAXED. Lost rollouts have a finding of their own."""
        places = {"": 0}
        self.of_rollouts = np.array(
            [0 if each.lost else places.setdefault(each.task, len(places)) for each in rollouts], np.int64
        )
        self._names = list(places)
        self._counts = np.bincount(self.of_rollouts, minlength=len(places))
        self._sums = np.array([np.bincount(self.of_rollouts, each, len(places)) for each in seconds])
        self._sums[:, 0] = 0
        self.phase_means = self._sums / np.maximum(self._counts, 1)
        self.means = self.phase_means.sum(axis=0)
        self.slowest_first = np.argsort(-self.means, kind="stable")[: np.count_nonzero(self.means)]

    def task(self, place: int) -> SlowTask:
        return SlowTask(
            task=self._names[place],
            rollouts=int(self._counts[place]),
            mean_seconds=float(self.means[place]),
            phase=TAXED[self._sums[:, place].argmax()],
        )


def taxed_times(rollouts: Sequence[RolloutFigures], start_waits: Floats | list[float]) -> Floats:
    """A row for each of TAXED. `start_waits` are those of the first ones."""
    seconds = np.array([[each.seconds.get(phase, 0.0) for each in rollouts] for phase in TAXED], float)
    seconds[TAXED.index("startup"), : len(start_waits)] -= start_waits
    return seconds
