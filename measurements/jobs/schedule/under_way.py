"""What had not finished when a log was read."""

import numpy as np

from measurements.jobs.schedule.columns import JobColumns
from measurements.statistics.intervals import Floats, Ints, Mask

# A phase closes a job's rollouts if nearly all of the earlier ones have it.
NEARLY_ALL, LEAST_CLOSED = 0.95, 4
# Where steps differ in size, as when some rollouts are lost, a last one of this share is whole.
WHOLE_STEP = 0.9


def unfinished_rollouts(columns: JobColumns, ends: Floats) -> Mask:
    """Those at the log's end that lack the phase with which the others close."""
    is_recent: Mask = ends >= ends.max() - columns.totals.max()
    for phase in ("teardown", "verify"):
        is_closed = columns.records(phase)
        if is_closed.sum() >= LEAST_CLOSED:
            is_open = ~is_closed & ~columns.failed
            if is_open[~is_recent].sum() <= (1 - NEARLY_ALL) * (~is_recent).sum():
                return is_open & is_recent
    return np.zeros(len(ends), bool)


def whole_steps(steps: Ints, is_unfinished: Mask, is_trained: Mask) -> int:
    """How many come before the first that has an unfinished rollout, or that lacks some of its rollouts."""
    sizes = np.bincount(steps[steps >= 0])
    open_steps = steps[is_unfinished & (steps >= 0)]
    count = int(open_steps[~is_trained[open_steps]].min(initial=len(sizes)))
    while count > 1 and not is_trained[count - 1] and _is_short(sizes[count - 1], sizes[: count - 1]):
        count -= 1
    return count


def _is_short(size: int, earlier: Ints) -> bool:
    """Asynchronous steps fill up together, so the one before may be short too."""
    low, usual = np.quantile(earlier, [0.25, 0.75], method="nearest")
    return bool(size < (usual if low == usual else WHOLE_STEP * low))
