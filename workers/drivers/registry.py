"""Finds drivers by name, ours and those of other installed packages."""

from collections.abc import Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from pydantic import SecretStr, ValidationError

from measurements.errors import InputError
from workers.drivers.contract import AnyDriver, Options

ENTRY_POINT_GROUP = "envtax.drivers"

_OURS = {
    "process": "process:ProcessDriver",
    "command": "command:CommandDriver",
    "docker": "docker.driver:DockerDriver",
    "e2b": "e2b.driver:E2bDriver",
    "eager": "reference.eager:EagerDriver",
    "dsec-style": "reference.dsec_style:DsecStyleDriver",
    "dsec-style-pool": "reference.dsec_style_pool:DsecStylePoolDriver",
    "weenv-style": "reference.weenv_style:WeenvStyleDriver",
    "agentenv-style": "reference.agentenv_style:AgentenvStyleDriver",
}

# Every installation has these backends, each with its namesake driver and no options.
BUILT_IN_BACKENDS = tuple(name for name in _OURS if name not in ("command", "e2b"))


@cache
def _entry_points() -> dict[str, EntryPoint]:
    found = {name: EntryPoint(name, f"workers.drivers.{to}", ENTRY_POINT_GROUP) for name, to in _OURS.items()}
    for point in entry_points(group=ENTRY_POINT_GROUP):
        found.setdefault(point.name, point)
    return found


def driver_names() -> list[str]:
    return list(_entry_points())


def driver_class(name: str) -> type[AnyDriver]:
    points = _entry_points()
    if name not in points:
        raise InputError(f"no driver is called {name!r}; choose from {', '.join(points)}")
    try:
        loaded: type[AnyDriver] = points[name].load()
    except Exception as error:  # another package's code can fail in any way
        raise InputError(f"driver {name!r} could not be loaded: {error}") from error
    return loaded


def parse_options(driver: str, values: Mapping[str, Any]) -> Options:
    try:
        return driver_class(driver).options_type.model_validate(values)
    except ValidationError as error:
        raise InputError.from_validation(f"options of driver {driver}", error) from None


def split_secrets(options: Options) -> tuple[dict[str, Any], dict[str, str]]:
    """The options that were given, as those that may be shown and those that must be encrypted."""
    secrets = {name: value.get_secret_value() for name, value in options if isinstance(value, SecretStr)}
    shown = options.model_dump(mode="json", exclude_unset=True, exclude=set(secrets))
    return shown, {name: value for name, value in secrets.items() if value}
