"""The types in which the contract is written. Drivers import them from there."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from measurements.recorded.conditions import Treatment
from measurements.recorded.isolation import Isolation
from workers.images.image import Image


class Options(BaseModel):
    """A driver's options: one schema for the command line, the form and the API.

    Give each field a `description`. A `pydantic.SecretStr` field is encrypted at rest and never shown.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)


class Ability(StrEnum):
    """Something optional. Each value is the name of the method that provides it."""

    DROP_CACHE = "drop_cache"
    PAUSE = "pause"
    SNAPSHOT = "snapshot"
    FORK = "fork"
    PUBLISH = "publish"
    QUOTA = "set_elastic_quota"
    FULL_BOOT = "set_full_boot"
    NETWORK = "set_network"
    COLD_COPY = "make_cold"
    UPLOAD = "upload"
    DOWNLOAD = "download"


LACKS = {
    Ability.DROP_CACHE: "it has no cache of the image that envtax can drop",
    Ability.PAUSE: "it cannot pause a sandbox",
    Ability.SNAPSHOT: "it cannot snapshot a sandbox",
    Ability.FORK: "it cannot fork a sandbox",
    Ability.PUBLISH: "envtax cannot publish a changed image to it",
    Ability.QUOTA: "it has no elastic quota to compare with a fixed one",
    Ability.FULL_BOOT: "it does not restore a memory snapshot, so every start is already a full one",
    Ability.NETWORK: "its driver cannot give a sandbox a network",
    Ability.COLD_COPY: "envtax cannot give one of its sandboxes a cold image while others stay warm",
    Ability.UPLOAD: "its driver cannot upload a file",
    Ability.DOWNLOAD: "its driver cannot download a file",
}


@dataclass(frozen=True, slots=True)
class Site:
    """What the harness lends to one backend on one host."""

    folder: Path
    """The backend's own, kept between runs. It may not exist yet."""
    library: Path
    """The image library, which all backends share."""
    prefix: str
    """Every sandbox name starts with it, and no other backend's or installation's does."""
    store: str = field(default="", repr=False)
    """The image store's host:port/secret. Set only during a run, and only if the driver `uses_store`."""
    cpus: float = 1
    memory_mb: int = 512
    concurrency: int = 1
    """The most sandboxes that will be alive at once."""
    reachable_networks: tuple[str, ...] | None = None
    """None trusts the options. Otherwise a visitor chose them: reach public addresses and these ranges."""

    def reference(self, image: Image) -> str:
        """What a container tool would pull."""
        return f"{self.store}/{image.name}@{image.digest}"


@dataclass(frozen=True, slots=True)
class Description:
    """What a prepared backend says of itself, for the run's conditions."""

    version: str = ""
    emulated_cpu: bool = False
    cpus: float | None = None
    """The limit that a sandbox really has. With None, the probe records what a sandbox sees."""
    memory_mb: int | None = None
    treatments: tuple[Treatment, ...] = ()
    isolation: Isolation | None = None
    """Give it only if it is certain. What the probe sees from inside a sandbox comes first."""


@dataclass(frozen=True, slots=True)
class Mechanism:
    """How a reference backend stands to the published system that it imitates."""

    system: str
    """Blank for a baseline that imitates no one system."""
    shares: tuple[str, ...]
    lacks: tuple[str, ...]
