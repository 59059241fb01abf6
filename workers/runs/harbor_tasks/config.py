"""A Harbor task's task.toml, as far as envtax uses it, and what in it envtax cannot do."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from measurements.text import must
from workers.probes.suites.settings import WITHOUT_NUL, Seconds
from workers.probes.suites.toml_files import read_toml

CONFIG_FILE = "task.toml"
# Harbor's own for the tests. It gives an agent no limit.
DEFAULT_SECONDS = 600
_MB_IN = {"K": 1 / 1024, "M": 1, "G": 1024}
_OLDER_SIZE = re.compile(r"\s*([0-9]{1,9}(?:\.[0-9]+)?)\s*([KMGkmg])\s*")

_VariableName = Annotated[
    str, Field(pattern=r"^[A-Za-z_]\w*$"), must("be letters, digits and _, and not start with a digit")
]
_Variables = dict[_VariableName, Annotated[str, *WITHOUT_NUL]]
_OlderSize = Annotated[str, Field(pattern=f"^{_OLDER_SIZE.pattern}$"), must("be a size such as 512M or 2G")]
_AbsolutePath = Annotated[str, Field(pattern=r"^/[^\x00]*$"), must("be a path that starts with /")]
_NetworkMode = Literal["no-network", "public", "allowlist"]


class _Part(BaseModel):
    """Harbor adds keys with each release, and most say nothing of the sandbox."""

    model_config = ConfigDict(extra="ignore", allow_inf_nan=False)


class _Phase(_Part):
    timeout_sec: Seconds = DEFAULT_SECONDS
    user: str | int | None = None
    env: _Variables = {}
    network_mode: _NetworkMode | None = None
    environment_mode: str | None = None
    environment: Any = None


class _Environment(_Part):
    docker_image: str | None = None
    os: str = "linux"
    cpus: float | None = Field(None, ge=0.01, le=1024)
    memory_mb: int | None = Field(None, ge=1, le=2**22)
    memory: _OlderSize | None = None
    gpus: int | None = None
    tpu: Any = None
    mcp_servers: Any = None
    healthcheck: Any = None
    env: _Variables = {}
    workdir: _AbsolutePath | None = None
    network_mode: _NetworkMode | None = None
    allow_internet: bool | None = None

    @property
    def size_mb(self) -> int | None:
        older = _OLDER_SIZE.fullmatch(self.memory or "")
        return self.memory_mb or (int(float(older[1]) * _MB_IN[older[2].upper()]) if older else None)

    @property
    def network(self) -> bool | None:
        return self.allow_internet if self.network_mode is None else self.network_mode == "public"


class TaskConfig(_Part):
    environment: _Environment = _Environment()
    agent: _Phase = _Phase()
    verifier: _Phase = _Phase()
    solution: _Phase = _Phase()
    steps: Any = None

    def needs(self) -> Iterator[str]:
        """Those of its needs that envtax lacks."""
        place, verifier = self.environment, self.verifier
        phase_modes = {self.agent.network_mode, verifier.network_mode} - {None}
        own_mode = place.network_mode or ("no-network" if place.network is False else "public")
        values = (*place.env.values(), *verifier.env.values(), *self.solution.env.values())
        lacked = {
            "several steps": self.steps,
            f"the {place.os} operating system": place.os.lower() != "linux",
            "a GPU or a TPU": place.gpus or place.tpu,
            "MCP servers": place.mcp_servers,
            "a health check": place.healthcheck,
            "a network that is limited to some hosts": own_mode == "allowlist",
            "a network that changes between its solution and its tests": phase_modes - {own_mode},
            "a second sandbox for its tests": verifier.environment is not None
            or verifier.environment_mode == "separate",
            "one user for its solution and another for its tests": self.agent.user != verifier.user,
            "variables from this host's environment": any("${" in value for value in values),
        }
        return (need for need, is_needed in lacked.items() if is_needed)


def read_config(folder: Path) -> TaskConfig:
    return read_toml(TaskConfig, folder / CONFIG_FILE, str(folder / CONFIG_FILE))
