"""The parts of a suite that all scenarios share. A scenario's own settings are in its module."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator

from measurements.recorded.conditions import setting_text
from measurements.text import must

MOST_ROUNDS = 100_000
# Each trial of a burst holds two threads and a few descriptors.
MOST_AT_ONCE = 1024
# In a window a trial holds a thread only during a call, and some 10 kB otherwise.
MOST_IN_FLIGHT = 20_000

Seconds = Annotated[float, Field(gt=0, le=86_400)]
ImageName = Annotated[
    str,
    Field(min_length=1, max_length=300, pattern=r"^[^\s\x00]+$"),
    must("not contain spaces or NUL characters"),
]
WITHOUT_NUL = (Field(pattern=r"^[^\x00]*$"), must("not contain a NUL character"))


def not_from_a_file(advice: str) -> BeforeValidator:
    """For a setting that only the command line gives. A suite's file is read with its folder as context."""

    def check(value: object, info: ValidationInfo) -> object:
        if info.context is not None:
            raise ValueError(advice)
        return value

    return BeforeValidator(check)


class TomlTable(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)


class ScenarioSettings(TomlTable):
    """What every scenario is told. A setting added later defaults to None, which keeps suites' digests."""

    # Six units are the fewest that give an interval.
    rounds: int = Field(6, ge=1, le=MOST_ROUNDS)
    deadline_seconds: Seconds = 120

    CHOOSE_CASES: ClassVar[tuple[str, ...]] = ()
    """Settings that only say which cases to run. Like `rounds`, they keep no results from one ranking."""

    def as_conditions(self) -> dict[str, str]:
        changed = self.model_dump(mode="json", exclude_defaults=True, exclude={"rounds", *self.CHOOSE_CASES})
        return {name: setting_text(value) for name, value in changed.items()}


class Sandbox(TomlTable):
    cpus: float = Field(1, ge=0.01, le=1024)
    memory_mb: int = Field(512, ge=32, le=2**22)


class Images(TomlTable):
    names: list[ImageName] = Field(["standard"], min_length=1)
    sample: int | None = Field(None, ge=1)

    @model_validator(mode="after")
    def _can_be_sampled(self) -> Self:
        if len(set(self.names)) < len(self.names):
            raise ValueError("`names` lists an image twice")
        if self.sample and self.sample > len(self.names):
            raise ValueError(f"`sample` is {self.sample}, but `names` lists only {len(self.names)}")
        return self


class SuiteSettings(TomlTable):
    """All of a suite but its scenarios."""

    version: Literal[1]
    description: str = ""
    warm_up: int = Field(1, ge=0, le=100)
    execs: int = Field(5, ge=1, le=1000)
    sandbox: Sandbox = Sandbox()
    images: Images = Images()
