"""Failed trials, grouped by what went wrong."""

import re
from functools import lru_cache

from measurements.samples import METRICS, PART_OF, Sample, Status
from measurements.statistics.summary_part import SummaryPart
from measurements.statistics.trials import Trials

# These two bound a summary's size. The samples keep every message whole.
MAX_CAUSES = 20
MAX_CAUSE_LENGTH = 500
# Bounds the memory of a long run in which no two messages are alike. Later kinds count only in the totals.
MOST_KINDS = 10_000
# Names, ports and random inputs differ from trial to trial. Exit and HTTP statuses are shorter, and stay.
_PARTICULARS = re.compile(r"[0-9a-f]{6,}|\d{4,}")


class FailureGroup(SummaryPart):
    metric: str
    status: Status
    cause: str
    """The message of `first_trial`. The others may differ from it in IDs and long numbers."""
    trials: int
    first_trial: int


def kind_of_failure(error: str) -> str:
    """The same for messages that differ only in IDs and long numbers."""
    return _PARTICULARS.sub("#", error[:MAX_CAUSE_LENGTH])


class FailureCounts:
    """Takes one failure for each failed trial, in any order."""

    def __init__(self) -> None:
        self._groups: dict[tuple[object, ...], tuple[int, Sample]] = {}
        self._kind_of = lru_cache(maxsize=MOST_KINDS)(kind_of_failure)

    def add(self, failure: Sample) -> None:
        key = (_place(failure), self._kind_of(failure.error))
        if key in self._groups or len(self._groups) < MOST_KINDS:
            count, first = self._groups.get(key, (0, failure))
            self._groups[key] = count + 1, failure if failure.trial < first.trial else first

    def groups(self) -> list[FailureGroup]:
        """Commonest first."""
        commonest = sorted(self._groups.items(), key=lambda group: (-group[1][0], group[0]))[:MAX_CAUSES]
        return [
            FailureGroup(
                metric=first.metric,
                status=first.status,
                cause=first.error[:MAX_CAUSE_LENGTH],
                trials=count,
                first_trial=first.trial,
            )
            for _, (count, first) in commonest
        ]


def group_failures(trials: Trials) -> list[FailureGroup]:
    """A trial counts once, under its first failed metric."""
    firsts: dict[int, Sample] = {}
    for each in sorted(trials.failures, key=lambda s: (s.trial, s.metric in PART_OF, _place(s), s.error)):
        firsts.setdefault(each.trial, each)
    counts = FailureCounts()
    for each in firsts.values():
        counts.add(each)
    return counts.groups()


def _place(failure: Sample) -> tuple[int, Status]:
    return METRICS.index(failure.metric), failure.status
