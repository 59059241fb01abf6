"""A phase that takes no time: the ceiling of any work on it."""

from collections.abc import Iterable

import numpy as np

from measurements.errors import InputError
from measurements.jobs.schedule.schedule import JobSchedule


def apply(schedule: JobSchedule, phases: str) -> JobSchedule:
    for phase in phases.split(","):
        if not schedule.columns.records(phase).any():
            raise InputError(f"the log does not record {phase} time", field="free")
    return without(schedule, phases.split(","))


def without(schedule: JobSchedule, phases: Iterable[str]) -> JobSchedule:
    return schedule.timed(**dict.fromkeys(phases, np.zeros(len(schedule.rows))))
