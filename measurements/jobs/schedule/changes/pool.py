"""Sandboxes that are started before they are needed."""

from dataclasses import replace
from itertools import pairwise
from math import ceil

import numpy as np

from measurements.errors import InputError
from measurements.jobs.schedule.changes.slots import doublings
from measurements.jobs.schedule.gates import Gates
from measurements.jobs.schedule.numbered import places
from measurements.jobs.schedule.schedule import JobSchedule


def apply(schedule: JobSchedule, size: int) -> JobSchedule:
    """With steps, it is filled during training. Otherwise it is refilled whenever a sandbox is taken."""
    if not schedule.columns.records("startup").any():
        raise InputError("the log does not record startup time", field="pool")
    if not schedule.has_barrier:
        return replace(schedule, started_ahead=size)
    starting = schedule.seconds["startup"]
    wanted = starting * (places(schedule.batches) < size)
    alone = dict.fromkeys(schedule.seconds, np.zeros(len(starting))) | {"startup": wanted}
    gates = Gates(replace(schedule.limited(slots=None), seconds=alone, launch_seconds=0))
    for first, last in pairwise(schedule.firsts):
        gates.reset(last - first)
        gates.admit(first, last, 0)
    # The first step gets the last one's training time, which is the usual one.
    training = np.roll(schedule.training, 1)[schedule.batches]
    is_ready = (wanted > 0) & (np.array(gates.ends) <= training)
    early = np.where(is_ready, training - gates.served, 0)
    return replace(schedule.timed(startup=starting * ~is_ready), made_early=early)


def candidates(schedule: JobSchedule) -> list[int]:
    if not (starting := float(schedule.seconds["startup"].sum())):
        return []
    in_flight = min(schedule.limits.slots or schedule.step_size, len(schedule.rows))
    if schedule.has_barrier:
        most = schedule.step_size
        return sorted({min(in_flight, most), *doublings(max(1, most // 16), most)})
    usual = ceil(in_flight * starting / sum(float(each.sum()) for each in schedule.seconds.values()))
    return [usual, *doublings(usual, min(4 * usual, in_flight))]
