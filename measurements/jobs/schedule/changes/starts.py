"""Another limit on the sandboxes that start at once."""

from measurements.jobs.schedule.changes import slots
from measurements.jobs.schedule.schedule import JobSchedule


def apply(schedule: JobSchedule, starts: int) -> JobSchedule:
    return schedule.limited(starts=starts)


def candidates(schedule: JobSchedule) -> list[int]:
    if not (starts := schedule.limits.starts):
        return []
    return slots.doublings(
        starts, max(slots.candidates(schedule), default=schedule.limits.slots or schedule.step_size)
    )
