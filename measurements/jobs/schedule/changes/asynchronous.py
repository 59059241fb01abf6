"""No barrier between steps. As many rollouts stay in flight as a step had at most."""

from dataclasses import replace

import numpy as np

from measurements.errors import InputError
from measurements.jobs.schedule.numbered import latest
from measurements.jobs.schedule.schedule import JobSchedule, Overlap
from measurements.jobs.schedule.simulation import Simulated


def apply(schedule: JobSchedule, is_wanted: bool) -> JobSchedule:
    if is_wanted == bool(schedule.overlap):
        return schedule
    if not is_wanted:
        raise InputError("only a change to asynchronous training can be simulated", field="asynchronous")
    if not candidates(schedule):
        raise InputError("going asynchronous requires a job with at least 2 steps", field="asynchronous")
    limited = schedule.limited(slots=schedule.limits.slots or schedule.step_size)
    return replace(limited, overlap=Overlap())


def candidates(schedule: JobSchedule) -> list[bool]:
    return [True] if schedule.has_barrier and len(schedule.needed) > 1 else []


def staleness(simulated: Simulated) -> float:
    """The mean number of steps from a rollout's beginning to the step that takes it."""
    groups, kept = simulated.schedule.groups, simulated.is_kept
    ready = np.sort(simulated.ready)
    taken = ready[np.searchsorted(ready, latest(simulated.ends, groups)[groups[kept]])]
    return max(1, float((taken - simulated.begins[kept]).mean() / (simulated.seconds.mean() or 1)))
