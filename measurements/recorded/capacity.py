"""The most rollouts that a backend holds within a user's limits: the search, and what it leaves on record."""

import math
from collections.abc import Sequence
from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field

from measurements.samples import Case

DEFAULT_MAX_FAILURES = 0.01
DEFAULT_UP_TO = 256
# Bisecting ends when the lowest that failed is within this share of the highest that held.
PRECISION = 0.1
# Far past any real window, and small enough that every figure can be charted.
_MOST = 10**9


class Limit(StrEnum):
    """What can end a search. A window that breaks several is known by the first."""

    HOST = "host"
    FAILURES = "failures"
    STARTUP = "startup"
    TAX = "tax"
    CLIENT = "client"
    UP_TO = "up-to"


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, protected_namespaces=())


class Limits(_Record):
    """Shares are fractions of 1. None is no limit."""

    max_startup_seconds: float | None = Field(None, gt=0, le=_MOST)
    max_failures: float = Field(DEFAULT_MAX_FAILURES, ge=0, lt=1)
    max_tax: float | None = Field(None, gt=0, le=1)
    up_to: int = Field(DEFAULT_UP_TO, ge=1, le=_MOST)

    @property
    def rollouts_to_judge_failures(self) -> float:
        """With fewer, a single failure is over the limit."""
        return 1 / self.max_failures if self.max_failures else math.inf


class Attempt(_Record):
    """One window of a search. None means "not measured"."""

    concurrency: int = Field(ge=1, le=_MOST)
    confirming: bool = False
    variant: str = ""
    """Of the case that has its samples."""
    window_seconds: float = 0
    """Zero where it was not run, because the host's memory would not have held it."""
    rollouts: int = 0
    failed: int = 0
    startup_ms: float | None = None
    """The 95th percentile, or the slowest where there are too few starts for one."""
    tax: float | None = None
    late_p95_ms: float | None = None
    late_limit_ms: float | None = None
    mean_in_flight: float | None = None
    spare_memory_mb: int | None = None
    """The least that the host had available."""
    broke: tuple[Limit, ...] = ()
    repeated: bool = False
    """It decided nothing, and the next window takes its place."""

    @property
    def case(self) -> Case:
        return Case.named("rollouts", "warm", self.concurrency, self.variant)

    @property
    def failure_rate(self) -> float | None:
        return self.failed / self.rollouts if self.rollouts else None


def limits_broken(attempt: Attempt, limits: Limits) -> tuple[Limit, ...]:
    seconds = None if attempt.startup_ms is None else attempt.startup_ms / 1000
    pairs = {
        Limit.FAILURES: (attempt.failure_rate, limits.max_failures),
        Limit.STARTUP: (seconds, limits.max_startup_seconds),
        Limit.TAX: (attempt.tax, limits.max_tax),
        Limit.CLIENT: (attempt.late_p95_ms, attempt.late_limit_ms),
    }
    return tuple(
        limit
        for limit, (seen, most) in pairs.items()
        if seen is not None and most is not None and seen > most
    )


def next_window(attempts: Sequence[Attempt], up_to: int) -> tuple[int, bool] | None:
    """Its concurrency, and whether it is a confirming one. None when the search has ended."""
    held, over = _bracket(attempts)
    highest = held.concurrency if held else 0
    if over is None and highest < up_to:
        return min(max(1, 2 * highest), up_to), False
    if over and over.concurrency - highest > max(1, PRECISION * highest):
        return (highest + over.concurrency) // 2, False
    return (highest, True) if held and not held.confirming else None


def _bracket(attempts: Sequence[Attempt]) -> tuple[Attempt | None, Attempt | None]:
    """The highest that kept every limit, below the lowest that did not."""
    decisive = [each for each in attempts if not each.repeated]
    over = min((each for each in decisive if each.broke), key=lambda each: each.concurrency, default=None)
    below = [each for each in decisive if not over or each.concurrency < over.concurrency]
    return max(below, key=lambda each: (each.concurrency, each.confirming), default=None), over


class Search(_Record):
    """Its answer follows from its windows. One that was cut short has none."""

    limits: Limits
    turns: int
    model_seconds: float
    reserve_memory_mb: int
    """What it leaves to the host."""
    attempts: tuple[Attempt, ...] = ()

    @property
    def has_ended(self) -> bool:
        return next_window(self.attempts, self.limits.up_to) is None

    @property
    def held(self) -> Attempt | None:
        return _bracket(self.attempts)[0]

    @property
    def over(self) -> Attempt | None:
        return _bracket(self.attempts)[1]

    @property
    def capacity(self) -> int | None:
        if not self.has_ended:
            return None
        return self.held.concurrency if self.held else 0

    @property
    def first_over(self) -> int | None:
        return self.over.concurrency if self.over else None

    @property
    def limited_by(self) -> Limit | None:
        if not self.has_ended:
            return None
        return self.over.broke[0] if self.over else Limit.UP_TO

    @property
    def is_lower_bound(self) -> bool:
        """The search ended before the backend did."""
        return self.limited_by in (Limit.UP_TO, Limit.CLIENT)

    def hosts_needed(self, in_flight: int) -> int | None:
        return math.ceil(in_flight / self.capacity) if self.capacity else None
