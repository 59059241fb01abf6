"""Failed trials, grouped by what went wrong."""

import re

import numpy as np

from measurements.samples import METRICS, Status
from measurements.statistics.columns import STATUSES, Columns
from measurements.statistics.stored import Stored

# These two bound a summary's size. The samples keep every message whole.
MAX_CAUSES = 20
MAX_CAUSE_LENGTH = 500
# Names, ports and random inputs differ from trial to trial. Exit and HTTP statuses are shorter, and stay.
_PARTICULARS = re.compile(r"[0-9a-f]{6,}|\d{4,}")


class FailureGroup(Stored):
    metric: str
    status: Status
    cause: str
    """The message of `first_trial`. The others may differ from it in IDs and long numbers."""
    trials: int
    first_trial: int


def kind_of_failure(error: str) -> str:
    """The same for messages that differ only in IDs and long numbers."""
    return _PARTICULARS.sub("#", error[:MAX_CAUSE_LENGTH])


def group_failures(columns: Columns) -> list[FailureGroup]:
    """Commonest first. A trial counts once, under its first failed metric."""
    failed = np.flatnonzero(~columns.ok)
    if not len(failed):
        return []
    rows = columns.rows[failed]
    alphabetical = np.argsort(np.argsort(np.array(columns.errors, dtype=object)))
    order = np.lexsort(
        (
            alphabetical[rows["error"]],
            rows["status"],
            rows["metric"],
            columns.is_part()[failed],
            rows["trial"],
        )
    )
    rows = rows[order]
    rows = rows[np.unique(rows["trial"], return_index=True)[1]]

    kinds = [kind_of_failure(error) for error in columns.errors]
    groups: dict[tuple[int, int, str], list[tuple[int, int]]] = {}
    for trial, metric, status, error in rows[["trial", "metric", "status", "error"]].tolist():
        groups.setdefault((metric, status, kinds[error]), []).append((trial, error))
    commonest = sorted(groups.items(), key=lambda group: (-len(group[1]), group[0]))[:MAX_CAUSES]
    return [
        FailureGroup(
            metric=METRICS[metric],
            status=STATUSES[status],
            cause=columns.errors[members[0][1]][:MAX_CAUSE_LENGTH],
            trials=len(members),
            first_trial=members[0][0],
        )
        for (metric, status, _), members in commonest
    ]
