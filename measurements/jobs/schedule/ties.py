"""The order of rollouts that began at the very same moment, which decides who was served first."""

import re
from collections.abc import Sequence

import numpy as np

from measurements.jobs.schedule.columns import JobColumns
from measurements.jobs.schedule.numbered import places
from measurements.statistics.intervals import Ints

# Behind a start limit, a start takes longer the later it was launched. Chance gives far less than this.
LEAST_CORRELATION = 0.3
_DIGITS = re.compile(r"\d+")


def ranks_of(names: Sequence[str]) -> Ints:
    """Numbers count by their values, so r9 comes before r10."""
    padded = [_DIGITS.sub(lambda number: number[0].zfill(20), name) for name in names]
    return np.argsort(np.array(sorted(range(len(names)), key=padded.__getitem__), np.int64))


def tie_ranks(columns: JobColumns) -> Ints:
    """By the log's rows, unless the names follow the starts better. Rows are often written as spans end."""
    rows = np.arange(len(columns))
    by_names, by_rows = (_correlation(columns, ranks) for ranks in (columns.name_ranks, rows))
    order = np.lexsort((rows, columns.started))
    is_tied = np.diff(columns.started[order]) == 0
    are_as_ended = any(
        (np.diff(each[order])[is_tied] >= 0).all() for each in (columns.seconds["startup"], columns.totals)
    )
    return (
        columns.name_ranks if by_names > LEAST_CORRELATION and (are_as_ended or by_names > by_rows) else rows
    )


def _correlation(columns: JobColumns, ranks: Ints) -> float:
    """Of a rollout's place among those that it ties with, by `ranks` and by its startup."""
    both = []
    for key in (ranks, columns.seconds["startup"]):
        order = np.lexsort((key, columns.started))
        moments = np.cumsum(np.diff(columns.started[order], prepend=0) != 0)
        centred = places(moments) - (np.bincount(moments)[moments] - 1) / 2
        both.append(centred[np.argsort(order)])
    return float(both[0] @ both[1] / (both[0] @ both[0] or 1))
