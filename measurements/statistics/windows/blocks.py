"""Equal blocks of the measured time, which leaves out the gaps between one backend's windows."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from measurements.statistics.intervals import MIN_UNITS

# The units of a run that has too few windows for an interval.
UNIT_BLOCKS = 10
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def microseconds(moment: datetime) -> int:
    return (moment - EPOCH) // _MICROSECOND


class MeasuredTime:
    def __init__(self, starts_us: Mapping[int, tuple[int, int]]) -> None:
        """`starts_us` has each round's first start and its last."""
        self._starts_us = starts_us
        self._before_us: dict[int, int] = {}
        self._total_us = 0
        for round, (first, last) in sorted(starts_us.items()):
            self._before_us[round] = self._total_us
            self._total_us += last - first + 1

    @property
    def has_enough_windows(self) -> bool:
        return len(self._starts_us) >= MIN_UNITS

    def block(self, round: int, moment_us: int, blocks: int) -> int:
        if round not in self._starts_us:
            return 0
        first, last = self._starts_us[round]
        return (self._before_us[round] + min(max(moment_us, first), last) - first) * blocks // self._total_us

    def unit(self, round: int, moment_us: int) -> int:
        """Rollouts in flight together are not independent, so one is never a unit by itself."""
        return round if self.has_enough_windows else self.block(round, moment_us, UNIT_BLOCKS)
