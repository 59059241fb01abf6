"""A longer command is cut, and the rest of its rollout stays as recorded."""

import numpy as np

from measurements.errors import InputError
from measurements.jobs.schedule.columns import Exit
from measurements.jobs.schedule.schedule import JobSchedule
from measurements.statistics.intervals import Ints

# Below these, a timeout would cut commands whenever the host is busy.
USUAL_SECONDS = (5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600)
# A suggested timeout cuts a command that succeeded in at most this share of the rollouts,
MOST_ROLLOUTS_HARMED = 0.02
# and at most this share of all commands, apart from those that timed out anyway.
MOST_FINISHED_CUT = 0.05


def apply(schedule: JobSchedule, seconds: float) -> JobSchedule:
    columns = schedule.columns
    if not len(columns.command_lengths):
        raise InputError("the log times no command, so a timeout has nothing to cut", field="timeout")
    cut = commands_cut(schedule, seconds)
    excess = (
        np.minimum(columns.command_lengths[cut] - seconds, columns.command_seconds[cut])
        + schedule.per_command
    )
    saved = np.bincount(columns.command_rows[cut], np.maximum(excess, 0), len(columns))
    return schedule.timed(exec=schedule.seconds["exec"] - saved[schedule.rows])


def commands_cut(schedule: JobSchedule, seconds: float) -> Ints:
    columns = schedule.columns
    longer = np.flatnonzero(columns.command_lengths > seconds - schedule.per_command)
    return longer[np.isin(columns.command_rows[longer], schedule.rows, kind="table")]


def candidates(schedule: JobSchedule) -> list[int]:
    """The shortest that hardly harms a rollout, and those above it."""
    columns, found = schedule.columns, []
    for seconds in reversed(USUAL_SECONDS):
        cut = commands_cut(schedule, seconds)
        exits = columns.command_exits[cut]
        harmed = len(np.unique(columns.command_rows[cut[exits == Exit.SUCCEEDED]]))
        if harmed > MOST_ROLLOUTS_HARMED * len(schedule.rows):
            break
        # A test run that fails has still done its work.
        if (exits != Exit.TIMED_OUT).sum() > MOST_FINISHED_CUT * len(columns.command_exits):
            break
        found += [seconds] * bool(len(cut))
    return found
