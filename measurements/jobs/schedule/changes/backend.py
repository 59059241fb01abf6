"""Another backend: each phase changes by the measured difference from the job's own."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from measurements.jobs.schedule.schedule import JobSchedule
from measurements.statistics.intervals import Floats

# Every rollout has these, even if its log does not time them.
_ALWAYS = ("startup", "teardown")


class Difference(NamedTuple):
    """The other backend's seconds less those of the job's own, by phase. For `exec`, of one command."""

    seconds: Mapping[str, float]
    bounds: tuple[Mapping[str, float], Mapping[str, float]] | None = None
    """Of its 95% interval. None if too little was measured for one."""


def apply(schedule: JobSchedule, difference: Mapping[str, float]) -> JobSchedule:
    columns, changed = schedule.columns, {}
    by_row: Floats
    for phase, added in difference.items():
        if phase == "exec":
            # No command falls below zero, and so none pays for another.
            timed = np.maximum(-columns.command_seconds, added)
            by_row = (columns.commands - columns.timed_commands) * added
            by_row += np.bincount(columns.command_rows, timed, len(columns)).astype(float)
        else:
            has_it = columns.seconds[phase] > 0
            by_row = np.where(has_it | (phase in _ALWAYS and not has_it.any()), added, 0.0)
        changed[phase] = schedule.seconds[phase] + by_row[schedule.rows]
    return replace(schedule.timed(**changed), per_command=difference.get("exec", 0))
