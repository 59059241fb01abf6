"""Runs a job's rollouts again, in their order, through its limits and steps."""

from dataclasses import dataclass
from functools import cached_property
from heapq import heappop, heappush
from itertools import pairwise

import numpy as np

from measurements.jobs.in_flight import InFlight
from measurements.jobs.schedule.clock import between
from measurements.jobs.schedule.gates import Gates
from measurements.jobs.schedule.numbered import latest
from measurements.jobs.schedule.schedule import JobSchedule, Overlap
from measurements.statistics.intervals import Floats, Mask


@dataclass(frozen=True, eq=False)
class Simulated:
    """Times are seconds from the job's first request."""

    schedule: JobSchedule
    begins: Floats
    served: Floats
    """When each start got its turn."""
    ends: Floats
    is_kept: Mask
    """A step trained on it."""

    opens: Floats
    """When each step's rollouts could first be launched."""
    ready: Floats
    finished: Floats
    seconds: Floats
    """Of each recorded step, as a mean over any draws."""

    @property
    def total(self) -> float:
        return float(self.seconds.sum())

    def in_flight(self) -> InFlight:
        return self._in_flight

    def starting(self) -> InFlight:
        return self._starting

    @cached_property
    def _in_flight(self) -> InFlight:
        return InFlight(self.begins, self.ends - self.begins)

    @cached_property
    def _starting(self) -> InFlight:
        """The start of a rollout that is dropped ends with it."""
        return InFlight(self.served, np.clip(self.ends - self.served, 0, self.schedule.seconds["startup"]))


def simulate(schedule: JobSchedule) -> Simulated:
    return _overlapping(schedule, schedule.overlap) if schedule.overlap else _one_by_one(schedule)


def _one_by_one(schedule: JobSchedule) -> Simulated:
    """A step ends once it has its groups, and drops whatever else is in flight."""
    gates, groups, batches = Gates(schedule), schedule.groups, schedule.batches
    # Before the first step comes the last one's training time, which is the usual one.
    before = np.roll(schedule.training, 1).tolist()
    for (first, last), training in zip(pairwise(schedule.firsts), before, strict=True):
        gates.reset(last - first)
        gates.admit(first, last, 0, training)
    ends = gates.ends
    group_ready = latest(ends if schedule.awaits_teardown else ends - schedule.seconds["teardown"], groups)
    group_steps = latest(batches.astype(float), groups).astype(int)
    by_ready = np.lexsort((group_ready, group_steps))
    last_taken = np.searchsorted(group_steps[by_ready], np.arange(len(schedule.needed))) + schedule.needed - 1
    busy = group_ready[by_ready[last_taken]]
    is_taken = np.zeros(len(by_ready) + 1, bool)
    is_taken[by_ready] = np.arange(len(by_ready)) <= last_taken[group_steps[by_ready]]
    is_kept = is_taken[groups]

    seconds = busy + schedule.training
    opens = np.cumsum(seconds) - seconds
    cut = np.where(is_kept, np.inf, busy[batches])
    begins, served, ends = (
        np.minimum(each, cut) + opens[batches] for each in (gates.begins, gates.served, ends)
    )
    by_step = seconds.reshape(schedule.draws, -1).mean(axis=0)
    return Simulated(schedule, begins, served, ends, is_kept, opens, opens + busy, opens + seconds, by_step)


def _overlapping(schedule: JobSchedule, overlap: Overlap) -> Simulated:
    gates, trainer, count = Gates(schedule), _Trainer(schedule, overlap), len(schedule.rows)
    gates.reset(count)
    opens = np.zeros(len(schedule.needed))
    for step, (first, last) in enumerate(pairwise(schedule.firsts if overlap.lag else [0, count])):
        if overlap.lag:
            opens[step] = trainer.train_through(step - overlap.lag)
        gates.admit(first, last, float(opens[step]))
        trainer.hand(first, gates.ends[first:last])
    trainer.train_through(len(opens) - 1)
    begins, served, ends = gates.begins, gates.served, gates.ends
    ready, finished = np.array(trainer.ready), np.array(trainer.finished)
    is_kept = schedule.groups >= 0
    return Simulated(schedule, begins, served, ends, is_kept, opens, ready, finished, between(finished))


class _Trainer:
    """It takes a step's groups once they are ready, and cannot go faster than its training time."""

    def __init__(self, schedule: JobSchedule, overlap: Overlap) -> None:
        self._groups, self._needed = schedule.groups, schedule.needed.tolist()
        self._training = schedule.training.tolist()
        self._last_members = latest(np.arange(len(self._groups), dtype=float), self._groups)
        # The last place is for rollouts of no group.
        self._group_ready = np.zeros(len(self._last_members) + 1)
        self._turns = np.repeat(np.arange(len(self._needed)), self._needed) * (not overlap.takes_as_ready)
        self._waiting: list[tuple[int, float]] = []
        self.ready: list[float] = []
        self.finished: list[float] = []

    def hand(self, first: int, ends: Floats) -> None:
        """The ends of the next rollouts that were launched."""
        groups = self._groups[first : first + len(ends)]
        np.maximum.at(self._group_ready, groups, ends)
        whole = groups[(groups >= 0) & (self._last_members[groups] == first + np.arange(len(ends)))]
        for group in zip(self._turns[whole].tolist(), self._group_ready[whole].tolist(), strict=True):
            heappush(self._waiting, group)

    def train_through(self, last: int) -> float:
        """When it finishes that step, or the last one before it whose groups have all been launched."""
        while (step := len(self.finished)) <= last and len(self._waiting) >= self._needed[step]:
            self.ready.append(max(heappop(self._waiting)[1] for _ in range(self._needed[step])))
            self.finished.append(max([self.ready[-1], *self.finished[-1:]]) + self._training[step])
        return self.finished[-1] if self.finished else 0
