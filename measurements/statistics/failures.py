"""Failed trials, grouped by what went wrong."""

import re

from measurements.samples import METRICS, PART_OF, Sample, Status
from measurements.statistics.summary_part import SummaryPart
from measurements.statistics.trials import Trials

# These two bound a summary's size. The samples keep every message whole.
MAX_CAUSES = 20
MAX_CAUSE_LENGTH = 500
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


def group_failures(trials: Trials) -> list[FailureGroup]:
    """Commonest first. A trial counts once, under its first failed metric."""
    firsts: dict[int, Sample] = {}
    for each in sorted(trials.failures, key=lambda s: (s.trial, s.metric in PART_OF, _place(s), s.error)):
        firsts.setdefault(each.trial, each)
    kinds = {error: kind_of_failure(error) for error in {each.error for each in firsts.values()}}
    groups: dict[tuple[object, ...], list[Sample]] = {}
    for each in firsts.values():
        groups.setdefault((_place(each), kinds[each.error]), []).append(each)
    commonest = sorted(groups.items(), key=lambda group: (-len(group[1]), group[0]))[:MAX_CAUSES]
    return [
        FailureGroup(
            metric=first.metric,
            status=first.status,
            cause=first.error[:MAX_CAUSE_LENGTH],
            trials=1 + len(others),
            first_trial=first.trial,
        )
        for _, (first, *others) in commonest
    ]


def _place(failure: Sample) -> tuple[int, Status]:
    return METRICS.index(failure.metric), failure.status
