"""Suites: versioned TOML files that say which scenarios to run, how often and how large."""

import hashlib
import tomllib
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError, create_model, model_validator

from measurements.conditions import NO_WARM_UP
from measurements.errors import InputError
from workers.probes.scenarios.stages import SCENARIO_TYPES
from workers.probes.settings import MOST_ROUNDS, SuiteSettings, Table

__all__ = ["MOST_BYTES", "MOST_ROUNDS", "Scenarios", "Suite", "load_suite", "shipped_suites"]

SHIPPED = Path(__file__).with_name("suite_files")
MOST_BYTES = 1024 * 1024

_TABLES: dict[str, Any] = {name: (each.settings_type | None, None) for name, each in SCENARIO_TYPES.items()}
_OneTableEach: Any = create_model("_OneTableEach", __base__=Table, **_TABLES)


class Scenarios(_OneTableEach):
    """The settings of each scenario under its name, or None where the suite does not list it."""

    def listed(self) -> list[str]:
        return [name for name, settings in self if settings is not None]

    def as_conditions(self, warmed_up: bool = True) -> dict[str, dict[str, str]]:
        shared = {} if warmed_up else NO_WARM_UP
        return {
            name: changed
            for name, settings in self
            if settings and (changed := settings.as_conditions() | shared)
        }

    def only(self, names: list[str]) -> "Scenarios":
        """The named scenarios. One that the suite does not list gets its defaults."""
        chosen: Scenarios = Scenarios.model_validate({name: getattr(self, name) or {} for name in names})
        return chosen


class Suite(SuiteSettings):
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
        raise InputError(
            f"{subject}: {error.strerror}; name a TOML file or one of {', '.join(shipped)}"
        ) from None
    if len(content) > MOST_BYTES:
        raise InputError(f"{subject}: larger than the limit of 1 MiB")
    try:
        return Suite.model_validate(tomllib.loads(content.decode("utf-8-sig")), context=path.parent)
    except UnicodeDecodeError:
        raise InputError(f"{subject}: not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{subject}: not valid TOML: {error}") from None
    except ValidationError as error:
        raise InputError.from_validation(subject, error) from None
