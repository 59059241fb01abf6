"""Another cap on the rollouts in flight."""

from measurements.jobs.schedule.schedule import JobSchedule


def apply(schedule: JobSchedule, slots: int) -> JobSchedule:
    return schedule.limited(slots=slots)


def candidates(schedule: JobSchedule) -> list[int]:
    """A synchronous step can use only its size. Elsewhere more always seems better, so it doubles."""
    if not (slots := schedule.limits.slots):
        return []
    if schedule.overlap:
        return [2 * slots]
    return doublings(slots, schedule.step_size if schedule.has_steps else min(2 * slots, schedule.step_size))


def doublings(limit: int, most: int) -> list[int]:
    return [min(limit << times, most) for times in range(1, ((most - 1) // limit).bit_length() + 1)]
