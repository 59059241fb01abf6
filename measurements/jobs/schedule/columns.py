"""A job's times as arrays, stored beside its audit so that a plan reads no rollout again."""

from dataclasses import dataclass, fields, replace
from enum import IntEnum
from functools import cached_property
from io import BytesIO
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from measurements.jobs.readers.documents import MAX_SECONDS
from measurements.jobs.rollout import PHASES
from measurements.statistics.intervals import Floats, Ints, Mask

NO_LABEL = -1


class Exit(IntEnum):
    """How a command ended."""

    NOT_RECORDED = 0
    SUCCEEDED = 1
    FAILED = 2
    TIMED_OUT = 3


@dataclass(frozen=True, eq=False)
class JobColumns:
    """A row for each rollout that has a total, in the log's order. What is not recorded is NaN."""

    keys: NDArray[np.bytes_]
    name_ranks: Ints
    """Each one's place in the order of their names."""
    started: Floats
    queued: Floats
    lead: Floats
    """From a rollout's beginning to its request for a sandbox."""
    phases: Floats
    """Seconds, with a row for each of PHASES and a column for each rollout."""
    iterations: Ints
    """Places in `iteration_names`, or NO_LABEL."""
    groups: Ints
    """Equal within an iteration for the rollouts that are scored together."""
    rewards: Floats
    turns: Floats
    commands: Floats
    failed: Mask

    iteration_names: NDArray[np.str_]
    training: Floats
    """For each of those, when training on it began and ended."""

    timed_commands: Ints
    """How many of the following belong to each rollout."""
    command_lengths: NDArray[np.float32]
    command_seconds: NDArray[np.float32]
    """What each adds to the exec phase, which is less than its length where it overlaps something."""
    command_exits: NDArray[np.int8]
    command_programs: NDArray[np.int16]
    programs: NDArray[np.str_]

    sampled_spans: Floats
    """The first rollouts' model calls and commands, each as its row, its phase's place in PHASES, its
    number among that phase's spans, its offset and its seconds."""

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def seconds(self) -> dict[str, Floats]:
        """By phase, with 0 for what is not recorded."""
        return dict(zip(PHASES, np.nan_to_num(self.phases), strict=True))

    @cached_property
    def totals(self) -> Floats:
        return np.asarray(np.nansum(self.phases, axis=0))

    @cached_property
    def command_rows(self) -> Ints:
        return np.repeat(np.arange(len(self)), self.timed_commands)

    @property
    def has_clock(self) -> bool:
        """If starts are years apart, one is a placeholder or on another clock."""
        return bool(len(self)) and bool(np.ptp(self.started) <= MAX_SECONDS)

    def records(self, phase: str) -> Mask:
        seconds: Floats = self.phases[list(PHASES).index(phase)]
        return ~np.isnan(seconds)

    def without_clock(self) -> Self:
        return replace(self, started=np.full(len(self), np.nan))

    def to_bytes(self) -> bytes:
        arrays: dict[str, Any] = {each.name: getattr(self, each.name) for each in fields(self)}
        np.savez(file := BytesIO(), **arrays)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        return cls(**np.load(BytesIO(stored)))
