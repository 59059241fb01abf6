"""Sandboxes that are started before they are needed."""

from dataclasses import replace
from math import ceil

from measurements.errors import InputError
from measurements.jobs.schedule.changes.slots import doublings
from measurements.jobs.schedule.schedule import JobSchedule


def apply(schedule: JobSchedule, size: int) -> JobSchedule:
    if not schedule.columns.records("startup").any():
        raise InputError("the log does not record startup time", field="pool")
    return replace(schedule, pool=size)


def candidates(schedule: JobSchedule) -> list[int]:
    if not (starting := float(schedule.seconds["startup"].sum())):
        return []
    in_flight = min(schedule.limits.slots or schedule.step_size, len(schedule.rows))
    if schedule.has_barrier:
        most = schedule.step_size
        return sorted({min(in_flight, most), *doublings(max(1, most // 16), most)})
    usual = ceil(in_flight * starting / sum(float(each.sum()) for each in schedule.seconds.values()))
    return [usual, *doublings(usual, min(4 * usual, in_flight))]
