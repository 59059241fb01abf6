"""Finds an asynchronous job's limit on staleness, which holds rollouts back while slots are free."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from measurements.jobs.schedule.clock import JobClock
from measurements.jobs.schedule.schedule import JobSchedule, Overlap
from measurements.jobs.schedule.simulation import simulate

# Rollouts that begin within this share of the job's length of where they did need no other explanation.
CLOSE_ENOUGH = 0.0001
# A further explanation must leave less than this share of the error.
CLEARLY_LESS = 0.5
LAGS_TRIED = 3


def with_staleness(schedule: JobSchedule, overlap: Overlap, clock: JobClock) -> JobSchedule:
    """The schedule whose rollouts begin when the job's did."""
    if (unlimited := launch_error(schedule, clock)) <= CLOSE_ENOUGH:
        return schedule
    tried = [(launch_error(each, clock), each) for each in _candidates(schedule, overlap, clock)]
    least, best = min(tried, key=lambda each: each[0], default=(unlimited, schedule))
    return best if least < CLEARLY_LESS * unlimited else schedule


def launch_error(schedule: JobSchedule, clock: JobClock) -> float:
    missed = np.abs(np.sort(simulate(schedule).begins) - clock.begins).mean()
    return max(CLOSE_ENOUGH, float(missed / clock.ends.max()))


def _candidates(schedule: JobSchedule, overlap: Overlap, clock: JobClock) -> Iterator[JobSchedule]:
    launched = clock.begins[schedule.firsts[:-1]]
    delays = ((lag, launched[lag:] - clock.finished[:-lag]) for lag in range(1, len(launched)))
    possible = ((lag, its.min()) for lag, its in delays if its.min() >= -clock.moment)
    for lag, delay in islice(possible, LAGS_TRIED):
        limited = replace(schedule, overlap=overlap._replace(lag=lag))
        if clock.knows_training:
            yield limited
        else:  # training is the delay before a launch, or the time between two if the trainer is the limit
            for seconds in (max(0, delay), np.median(np.diff(launched[min(lag, len(launched) - 2) :]))):
                yield replace(limited, training=np.full(len(launched), seconds))
