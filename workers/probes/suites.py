"""Suites: versioned TOML files that say which scenarios to run, how often and how large."""

import hashlib
import tomllib
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from measurements.conditions import setting_text
from measurements.errors import InputError

SHIPPED = Path(__file__).with_name("suite_files")
MOST_BYTES = 1024 * 1024
MOST_ROUNDS = 100_000
# Each trial in flight holds two threads and a few descriptors.
MOST_AT_ONCE = 1024

Seconds = Annotated[float, Field(gt=0, le=86_400)]
Ladder = list[Annotated[int, Field(ge=1, le=MOST_AT_ONCE)]]
Command = Annotated[str, Field(min_length=1, max_length=20_000, pattern=r"^[^\x00]*$")]
ImageName = Annotated[str, Field(min_length=1, max_length=300, pattern=r"^[^\s\x00]+$")]


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)


class ScenarioSettings(_Table):
    """What every scenario is told."""

    # Six units are the fewest that give an interval.
    rounds: int = Field(6, ge=1, le=MOST_ROUNDS)
    deadline_seconds: Seconds = 120

    NOT_CONDITIONS: ClassVar[frozenset[str]] = frozenset({"rounds", "warm", "cold", "rates", "caches"})
    """They say how often, and which cases. Results that differ only in these are ranked together."""

    def as_conditions(self) -> dict[str, str]:
        changed = self.model_dump(mode="json", exclude_defaults=True, exclude=set(self.NOT_CONDITIONS))
        return {name: setting_text(value) for name, value in changed.items()}


class Warm(ScenarioSettings):
    rounds: int = Field(20, ge=1, le=MOST_ROUNDS)
    deadline_seconds: Seconds = 15


class Burst(ScenarioSettings):
    warm: Ladder = [4, 16]
    cold: Ladder = [4]

    @model_validator(mode="after")
    def _has_a_rung(self) -> Self:
        if not self.warm and not self.cold:
            raise ValueError("`warm` and `cold` are both empty")
        return self


class Steady(ScenarioSettings):
    rates: list[Annotated[float, Field(gt=0)]] = Field([2], min_length=1)
    window_seconds: Seconds = 2

    def arrivals(self, rate: float) -> int:
        return round(rate * self.window_seconds)

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if not all(1 <= rate * self.window_seconds <= MOST_AT_ONCE for rate in self.rates):
            raise ValueError(f"each of `rates` times `window_seconds` must be from 1 to {MOST_AT_ONCE}")
        return self


class Episode(ScenarioSettings):
    caches: list[Literal["warm", "cold"]] = Field(["warm", "cold"], min_length=1)
    steps: list[Command] = Field([], max_length=1000)
    verifier: Command | None = None
    reward: Literal[0, 1, "any"] = 1

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if bool(self.steps) != bool(self.verifier):
            raise ValueError("give both `steps` and `verifier`, or neither for the standard episode")
        return self


class Quota(ScenarioSettings):
    cpus: float = Field(0.25, ge=0.01, le=1024)
    iterations: int = Field(400_000, ge=1, le=10**9)
    idle_seconds: float = Field(0.5, ge=0, le=60)


class Scenarios(_Table):
    warm: Warm | None = None
    cold: ScenarioSettings | None = None
    burst: Burst | None = None
    steady: Steady | None = None
    state: ScenarioSettings | None = None
    episode: Episode | None = None
    update: ScenarioSettings | None = None
    quota: Quota | None = None
    boot: ScenarioSettings | None = None

    def listed(self) -> list[str]:
        return [name for name, settings in self if settings is not None]

    def as_conditions(self) -> dict[str, dict[str, str]]:
        return {
            name: changed for name, settings in self if settings and (changed := settings.as_conditions())
        }

    def only(self, names: list[str]) -> "Scenarios":
        """The named scenarios. One that the suite does not list gets its defaults."""
        return Scenarios.model_validate({name: getattr(self, name) or {} for name in names})


class Sandbox(_Table):
    cpus: float = Field(1, ge=0.01, le=1024)
    memory_mb: int = Field(512, ge=32, le=2**22)


class Images(_Table):
    names: list[ImageName] = Field(["standard"], min_length=1)
    sample: int | None = Field(None, ge=1)

    @model_validator(mode="after")
    def _can_be_sampled(self) -> Self:
        if len(set(self.names)) < len(self.names):
            raise ValueError("`names` lists an image twice")
        if self.sample and self.sample > len(self.names):
            raise ValueError(f"`sample` is {self.sample}, but `names` lists only {len(self.names)}")
        return self


class Suite(_Table):
    version: Literal[1]
    description: str = ""
    warm_up: int = Field(1, ge=1, le=100)
    execs: int = Field(5, ge=1, le=1000)
    sandbox: Sandbox = Sandbox()
    images: Images = Images()
    scenarios: Scenarios

    @model_validator(mode="after")
    def _measures_something(self) -> Self:
        if not self.scenarios.listed():
            raise ValueError("scenarios: list at least one, such as [scenarios.warm]")
        return self

    @property
    def digest(self) -> str:
        """Of what the suite asks for, so that comments, layout and line endings do not change it."""
        asked = self.model_dump_json(exclude={"description"}, exclude_none=True)
        return f"sha256:{hashlib.sha256(asked.encode()).hexdigest()}"


def shipped_suites() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.toml"))


def load_suite(name_or_file: str) -> Suite:
    shipped = shipped_suites()
    path = SHIPPED / f"{name_or_file}.toml" if name_or_file in shipped else Path(name_or_file)
    subject = f"suite {name_or_file}"
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"{subject}: {error.strerror}; name a TOML file, {' or '.join(shipped)}") from None
    if len(content) > MOST_BYTES:
        raise InputError(f"{subject}: larger than the limit of 1 MiB")
    try:
        return Suite.model_validate(tomllib.loads(content.decode("utf-8-sig")))
    except UnicodeDecodeError:
        raise InputError(f"{subject}: not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{subject}: not valid TOML: {error}") from None
    except ValidationError as error:
        raise InputError.from_validation(subject, error) from None
