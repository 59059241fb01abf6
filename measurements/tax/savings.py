"""What a change of backend is worth: GPU hours where rollouts wait for each other, sandboxes where not."""

import math
from collections.abc import Callable
from dataclasses import InitVar, dataclass

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from measurements.statistics.intervals import Floats, bootstrap_interval
from measurements.summary import Summary
from measurements.tax.estimate import Tax
from measurements.tax.evidence import Evidence, Figures, gather
from measurements.tax.mix import quotient
from measurements.tax.profile import Profile, checked

HOURS_A_DAY = 24
# Far past any real fleet, and small enough that every product can be printed.
MAX_GPUS = 10_000_000
MAX_PRICE = 1_000_000
MAX_PER_MINUTE = 100_000_000


class _FleetLimits(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    gpus: int = Field(ge=1, le=MAX_GPUS)
    price: float | None = Field(ge=0, le=MAX_PRICE)


@dataclass(frozen=True)
class Fleet:
    """The GPUs that wait for one iteration's rollouts. A value out of range is an InputError."""

    gpus: int
    price: float | None = None
    """Of a GPU hour, in any currency."""
    spelled: InitVar[Callable[[str], str]] = str
    """How a refusal names a field, such as by its flag."""

    def __post_init__(self, spelled: Callable[[str], str]) -> None:
        checked(_FleetLimits, {"gpus": self.gpus, "price": self.price}, spelled)


@dataclass(frozen=True)
class Candidate:
    """A backend's series. With no price per sandbox-hour, its sandboxes count as free."""

    warm: Summary | None
    cold: Summary | None
    sandbox_price: float | None = None


@dataclass(frozen=True)
class Estimate:
    """With its 95% range, which has no bounds below 6 units."""

    value: float
    low: float | None = None
    high: float | None = None

    @property
    def excludes_zero(self) -> bool:
        return self.low is not None and self.high is not None and not self.low <= 0 <= self.high


@dataclass(frozen=True)
class Saving:
    """On the iterations that the current backend does in a day. Negative where the other costs more."""

    gpu_hours: Estimate
    money: Estimate | None
    """Less the difference in what the sandboxes cost. None where the GPUs have no price."""


@dataclass(frozen=True)
class TimeSaved:
    """Negative where the other backend is slower."""

    share: Estimate
    """Of the current backend's iteration."""
    sandbox_seconds: Estimate
    """Of a sandbox's life."""


def time_saved(
    current: Candidate, other: Candidate, profile: Profile, *, interval: bool = True
) -> TimeSaved | None:
    """None where either backend has no tax."""

    def saved(mine: Floats, yours: Floats) -> Floats:
        (iteration, life), (other_iteration, other_life) = mine, yours
        return np.array([quotient(iteration - other_iteration, iteration), life - other_life])

    estimates = _estimates(current, other, profile, saved, interval)
    return TimeSaved(*estimates) if estimates else None


def saving(
    current: Candidate, other: Candidate, profile: Profile, fleet: Fleet, *, interval: bool = True
) -> Saving | None:
    """None where no GPU waits (one rollout), or where either backend has no tax."""

    def saved(mine: Floats, yours: Floats) -> Floats:
        """GPU hours and money."""
        (iteration, life), (other_iteration, other_life) = mine, yours
        hours = fleet.gpus * HOURS_A_DAY * quotient(iteration - other_iteration, iteration)
        dearer = other_life * (other.sandbox_price or 0) - life * (current.sandbox_price or 0)
        sandboxes = profile.rollouts * HOURS_A_DAY * quotient(dearer, iteration)
        return np.array([hours, hours * (fleet.price or 0) - sandboxes])

    if profile.rollouts == 1 or not (estimates := _estimates(current, other, profile, saved, interval)):
        return None
    return Saving(estimates[0], None if fleet.price is None else estimates[1])


def _estimates(
    current: Candidate,
    other: Candidate,
    profile: Profile,
    saved: Callable[[Floats, Floats], Floats],
    interval: bool,
) -> list[Estimate] | None:
    """One for each figure that `saved` makes of the two backends' `_seconds`."""
    ours, theirs = gather(current.warm, current.cold, profile), gather(other.warm, other.cold, profile)
    if ours is None or theirs is None:
        return None
    values = saved(_seconds(ours, ours.measured), _seconds(theirs, theirs.measured)).tolist()
    if not (interval and ours.has_bounds and theirs.has_bounds):
        return [Estimate(value) for value in values]
    # All backends draw the same units, so a shift makes two of them independent.
    shift = int(current.warm is not other.warm or current.cold is not other.cold)
    drawn = saved(_seconds(ours, ours.resampled), np.roll(_seconds(theirs, theirs.resampled), shift, 1))
    bounds = (bootstrap_interval(each, min(ours.units, theirs.units)) for each in drawn)
    return [
        Estimate(value, min(low, value), max(high, value))
        for value, (low, high) in zip(values, bounds, strict=True)
    ]


def sandboxes_needed(tax: Tax, rollouts_a_minute: float) -> int:
    """Little's law: those in flight are the rate of arrivals times each one's life."""
    return math.ceil(round(rollouts_a_minute / 60 * tax.sandbox_seconds, 6))


def _seconds(evidence: Evidence, figures: Figures) -> Floats:
    """An iteration, and a sandbox's life."""
    return np.array([evidence.free_seconds + figures.delay, evidence.mix.life_seconds(figures.parts)])
