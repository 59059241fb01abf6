"""A prediction's figures without its arrays, so that a ranking can be kept."""

from dataclasses import dataclass, fields
from typing import Self

from measurements.jobs.schedule.change import Change
from measurements.jobs.schedule.prediction import Prediction, Price
from measurements.jobs.schedule.schedule import JobLimits


@dataclass(frozen=True)
class Outcome:
    """Each field is the `Prediction`'s of that name."""

    change: Change
    saved: float
    interval: tuple[float, float] | None
    is_upper_bound: bool
    step_seconds: float | None
    rollouts_per_hour: float | None
    price: Price
    slowed_as_logged: list[str]
    slowed_as_replayed: list[str]
    limits_to_replay: JobLimits | None

    @classmethod
    def of(cls, prediction: Prediction) -> Self:
        return cls(*(getattr(prediction, each.name) for each in fields(cls)))

    @property
    def low(self) -> float | None:
        return self.interval[0] if self.interval else None

    @property
    def high(self) -> float | None:
        return self.interval[1] if self.interval else None
