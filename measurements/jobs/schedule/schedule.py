"""All that the simulation runs: the rollouts' own times, and the limits and steps that they go through."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field

from measurements.jobs.schedule.columns import JobColumns
from measurements.statistics.intervals import Floats, Ints
from measurements.statistics.summary_part import SummaryPart


class JobLimits(SummaryPart):
    slots: int | None = Field(None, description="The most rollouts that the job keeps in flight.")
    starts: int | None = Field(None, description="The most sandboxes that it can start at once.")


class Overlap(NamedTuple):
    """How asynchronous steps overlap."""

    takes_as_ready: bool = True
    """If not, each step waits for the groups that were launched for it."""
    lag: int | None = None
    """A limit on staleness: rollouts for a step wait until the one so many before it is trained."""


@dataclass(frozen=True, eq=False)
class JobSchedule:
    columns: JobColumns
    rows: Ints
    """Each rollout's place in `columns`. They are in the order in which they are launched."""
    seconds: dict[str, Floats]
    """By phase, without any wait for a slot or for a turn to start."""
    batches: Ints
    """The step that each is launched for, in order."""
    groups: Ints
    """NO_LABEL for a rollout that no step waits for."""

    needed: Ints
    """The groups that each step takes."""
    training: Floats

    limits: JobLimits
    overlap: Overlap | None = None
    has_steps: bool = True
    awaits_teardown: bool = True
    handover_seconds: float = 0
    launch_seconds: float = 0

    per_command: float = 0
    """What another backend adds to each."""
    pool: int = 0
    """Sandboxes that are started during training or, with no barrier, whenever one is taken."""
    draws: int = 1
    """Where a change is random, the steps are repeated this many times."""

    @cached_property
    def firsts(self) -> list[int]:
        """Where each step's rollouts begin, and where the last one's end."""
        return list(map(int, np.searchsorted(self.batches, np.arange(len(self.needed) + 1))))

    @property
    def step_size(self) -> int:
        """Of the largest."""
        return int(np.diff(self.firsts).max())

    @property
    def has_barrier(self) -> bool:
        return self.has_steps and not self.overlap

    def timed(self, **seconds: Floats) -> Self:
        """With other times for some phases. None falls below zero."""
        return replace(
            self, seconds=self.seconds | {name: np.maximum(its, 0) for name, its in seconds.items()}
        )

    def limited(self, **limits: int | None) -> Self:
        return replace(self, limits=self.limits.model_copy(update=limits))

    def picked(self, places: Ints, batches: Ints, groups: Ints) -> Self:
        """With these of its rollouts, which may repeat."""
        seconds = {phase: its[places] for phase, its in self.seconds.items()}
        return replace(self, rows=self.rows[places], seconds=seconds, batches=batches, groups=groups)
