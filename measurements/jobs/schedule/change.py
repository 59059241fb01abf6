"""One or more things that a team could do differently."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from measurements.errors import FieldErrors, InputError, wording
from measurements.formats.checks import Text, quote
from measurements.jobs.rollout import PHASES

# Each is far past any real job.
MAX_AT_ONCE = 10_000_000
MAX_TIMEOUT_SECONDS = 10_000_000
MAX_OVERSAMPLE = 4
MAX_MODEL_SPEED = 1000


class Change(BaseModel):
    """The fields are applied in this order, and each has a module of its name in `changes`."""

    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, populate_by_name=True, protected_namespaces=()
    )

    backend: Text | None = Field(None, title="Backend", description="Another backend that was measured here.")
    timeout: float | None = Field(
        None,
        gt=0,
        le=MAX_TIMEOUT_SECONDS,
        title="Timeout",
        description="Seconds after which a command is cut.",
    )
    free: str | None = Field(
        None,
        title="Free phase",
        description="A phase that takes no time, which shows the most it could save.",
    )
    model_speed: float | None = Field(
        None,
        alias="model-speed",
        ge=1 / MAX_MODEL_SPEED,
        le=MAX_MODEL_SPEED,
        title="Model speed",
        description="How many times as fast the model replies.",
    )
    slots: int | None = Field(
        None, ge=1, le=MAX_AT_ONCE, title="Slots", description="The most rollouts in flight."
    )
    starts: int | None = Field(
        None, ge=1, le=MAX_AT_ONCE, title="Start limit", description="The most sandboxes that start at once."
    )
    asynchronous: bool | None = Field(
        None, title="Asynchronous", description="Rollouts go on during training, on separate GPUs."
    )
    oversample: float | None = Field(
        None,
        ge=0,
        le=MAX_OVERSAMPLE,
        title="Over-sampling",
        description="The share of extra groups in each step, such as 0.25. The slowest are dropped.",
    )
    pool: int | None = Field(
        None,
        ge=0,
        le=MAX_AT_ONCE,
        title="Pool",
        description="Sandboxes that are started before they are needed.",
    )

    @field_validator("free")
    @classmethod
    def _are_phases(cls, value: str | None) -> str | None:
        if value is not None and not PHASES.keys() >= set(value.split(",")):
            raise ValueError(f"must be one of {', '.join(PHASES)}")
        return value

    @classmethod
    def parse(cls, settings: Iterable[str]) -> Self:
        """Each is CHANGE=VALUE. Only `free` may come twice."""
        values: dict[str, str] = {}
        for setting in settings:
            name, _, value = (part.strip() for part in setting.partition("="))
            if name not in NAMES:
                raise InputError(f"{quote(name)} is not a change; choose from {', '.join(NAMES)}")
            if not value:
                raise InputError(f"{name} has no value; write {name}=VALUE", field=name)
            if name in values and name != "free":
                raise InputError(f"{name} is set twice", field=name)
            values[name] = f"{values[name]},{value}" if name in values else value
        return cls.of(values)

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            faults = {str(fault["loc"][0]): wording(fault) for fault in error.errors()}
            raise FieldErrors({name: f"{name} {fault}" for name, fault in faults.items()}) from None

    @property
    def settings(self) -> dict[str, Any]:
        """By the names that users write."""
        return self.model_dump(by_alias=True, exclude_none=True)


NAMES = tuple(field.alias or name for name, field in Change.model_fields.items())
