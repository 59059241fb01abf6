"""A faster model, which shows what the tax will be once inference has improved."""

from measurements.errors import InputError
from measurements.jobs.schedule.schedule import JobSchedule


def apply(schedule: JobSchedule, factor: float) -> JobSchedule:
    if not schedule.columns.records("model").any():
        raise InputError("the log does not record model time", field="model-speed")
    return schedule.timed(model=schedule.seconds["model"] / factor)
