"""A stopwatch's reading, what became of it, and the samples that it turns into."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from measurements.samples import EXIT_CODES, Sample, Status
from measurements.text import storable
from workers.drivers.contract import ExecResult
from workers.probes.timing.causes import DeadlinePassed
from workers.probes.timing.stopwatch import Timing

# Enough to see what happened, and small enough to keep for every sample.
KEPT_CHARACTERS = 2000


class TrialFailed(Exception):
    """Ends a script. The cause is already on the trial's operations."""


@dataclass(slots=True)
class Operation:
    metrics: tuple[str, ...]
    """One for each call. All count from the first call's start."""
    timing: Timing
    command: str = ""
    fault: str = ""
    check_timed_out: bool = False
    """Its fault is that a call after it passed the deadline."""
    bytes_fetched: int | None = None
    bytes_published: int | None = None
    late_ms: float | None = None
    memory_bytes: int | None = None
    reward: float | None = None
    is_private: bool = False
    """Its command and output are a job's, and samples are public."""
    extra: dict[str, Any] = field(default_factory=dict)
    """Further fields of its last sample."""
    parts_ms: dict[str, float] = field(default_factory=dict)
    """By metric: parts of it that do not begin with its first call."""

    @property
    def exit_code(self) -> int | None:
        """None unless a command answered, with a status that can be stored."""
        answer = self.timing.value
        status = answer.exit_code if isinstance(answer, ExecResult) else None
        return status if isinstance(status, int) and status in EXIT_CODES else None

    @property
    def elapsed_ms(self) -> float:
        return (self.timing.ended_ns[-1] - self.timing.started_ns) / 1e6

    def samples(self, wall_offset_ns: int, **shared: Any) -> Iterator[Sample]:
        """`wall_offset_ns` turns the stopwatch's time into the date. `shared` goes into every sample."""
        timing = self.timing
        shared["started_at"] = datetime.fromtimestamp((timing.started_ns + wall_offset_ns) / 1e9, UTC)
        *parts, whole = self.metrics
        for call, metric in enumerate(parts):
            yield Sample(
                metric=metric, **shared, **self._outcome(timing.ended_ns[-1 if self.fault else call])
            )
        for metric, duration_ms in () if self.fault else self.parts_ms.items():
            yield Sample(metric=metric, **shared, duration_ms=duration_ms)
        output = timing.value.output if isinstance(timing.value, ExecResult) and not self.is_private else b""
        yield Sample(
            metric=whole,
            **shared,
            **self._outcome(timing.ended_ns[-1]),
            **self.extra,
            bytes_fetched=self.bytes_fetched,
            bytes_published=self.bytes_published,
            late_ms=self.late_ms,
            memory_bytes=self.memory_bytes,
            reward=self.reward,
            exit_code=self.exit_code,
            command="" if self.is_private else storable(self.command)[:KEPT_CHARACTERS],
            output=storable(output.decode(errors="replace"))[-KEPT_CHARACTERS:],
        )

    def _outcome(self, ended_ns: int) -> dict[str, Any]:
        elapsed_ms = (ended_ns - self.timing.started_ns) / 1e6
        if not self.fault:
            return {"duration_ms": elapsed_ms}
        timed_out = self.check_timed_out or isinstance(self.timing.error, DeadlinePassed)
        status = Status.TIMEOUT if timed_out else Status.FAILED
        return {"status": status, "error": storable(self.fault)[:KEPT_CHARACTERS], "lost_ms": elapsed_ms}


def reason_in(refusal: Exception) -> str:
    return storable(str(refusal))[:KEPT_CHARACTERS]
