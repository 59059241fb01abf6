"""What a driver must do. This module is the only Python API that envtax offers.

A driver's methods block and are thread-safe. They never read a clock to time anything and never
retry: the probe times every backend with the same code and keeps its own deadlines. Any exception
becomes a failed sample, with the exception's text as its cause.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import BaseModel, ConfigDict

from measurements.conditions import Treatment
from measurements.samples import Family
from workers.host.errors import DriverError, Unavailable, Unsupported
from workers.host.exec_result import OUTPUT_LIMIT, ExecResult
from workers.host.usage import Usage
from workers.images.image import Image, Layer, User

__all__ = [
    "OUTPUT_LIMIT",
    "Ability",
    "Description",
    "Driver",
    "DriverError",
    "ExecResult",
    "Family",
    "Image",
    "Layer",
    "Mechanism",
    "Options",
    "Site",
    "Treatment",
    "Unavailable",
    "Unsupported",
    "Usage",
    "User",
]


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


@dataclass(frozen=True, slots=True)
class Site:
    """What the harness lends to one backend on one host."""

    folder: Path
    """The backend's own, kept between runs. It may not exist yet."""
    library: Path
    """The image library, which all backends share."""
    prefix: str
    """Every sandbox name starts with it, and no other backend's or installation's does."""
    store: str = ""
    """The image store's host:port. Set only during a run, and only if the driver `uses_store`."""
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


@dataclass(frozen=True, slots=True)
class Mechanism:
    """How a reference backend stands to the published system that it imitates."""

    system: str
    """Blank for a baseline that imitates no one system."""
    shares: tuple[str, ...]
    lacks: tuple[str, ...]


OptionsT = TypeVar("OptionsT", bound=Options)


class Driver(ABC, Generic[OptionsT]):
    """Speaks to one kind of sandbox system. The first line of a subclass's docstring is shown to users.

    The harness calls `check`, then `prepare`, then any number of trials, then `close`. To clear up after
    a run that died it calls `leftovers`, `destroy` and `close` on a new instance that was never prepared.
    """

    options_type: ClassVar[type[Options]] = Options
    family: ClassVar[Family] = Family.REAL
    mechanism: ClassVar[Mechanism | None] = None
    remote: ClassVar[bool] = False
    """Its sandboxes always run on another machine, and its options name no local command, socket or file."""
    guards_addresses: ClassVar[bool] = False
    """It connects only where `site.reachable_networks` allows. Visitors may submit no other driver."""
    shares_host_files: ClassVar[bool] = False
    """An absolute path in its sandboxes is this host's own, so envtax copies no file to one."""

    def __init__(self, options: OptionsT, site: Site) -> None:
        """Must be cheap and touch nothing: the web process makes drivers to ask about their abilities."""
        self.options = options
        self.site = site

    @property
    def runs_elsewhere(self) -> bool:
        """Whether this backend is remote. If so, its round trip is timed, and it serves one run at a time."""
        return self.remote

    @property
    def uses_store(self) -> bool:
        """Whether sandboxes start from the run's image, fetched from the store."""
        return False

    @property
    def takes_images(self) -> bool:
        """Whether `prepare` decides what sandboxes start from, be it from the store or by the name alone."""
        return self.uses_store

    def check(self) -> None:
        """Raise `Unavailable` if the backend cannot run here. Quick, and starts no sandbox."""
        return

    def prepare(self, image: Image) -> None:
        """Untimed. Later sandboxes start from `image`. Called again whenever the image changes."""
        return

    def describe(self) -> Description:
        """Called after `prepare`."""
        return Description()

    @abstractmethod
    def create(self, name: str) -> None:
        """Start a sandbox. `name` is unique, of lower-case letters, digits and hyphens."""

    @abstractmethod
    def exec(self, name: str, command: str) -> ExecResult:
        """Run POSIX shell text in a new shell, with empty input, in the sandbox's own working folder."""

    @abstractmethod
    def destroy(self, name: str) -> None:
        """Return once the sandbox is gone, whatever its state; one that does not exist is no error.

        After a deadline this is called while another call on `name` still blocks, and should end that call.
        """

    def leftovers(self) -> list[str] | None:
        """The live sandboxes whose names start with `site.prefix`, or None where that cannot be known."""
        return None

    def close(self) -> None:
        """Release every process, mount and cgroup that the driver holds. Safe to call in any state."""
        return

    def settle(self) -> None:
        """Untimed, after each turn. Return once background work, such as a pool's refill, has ended."""
        return

    def memory_bytes(self, name: str) -> int | None:
        """Untimed. The host's memory that an idle sandbox holds, with shared pages divided among users."""
        return None

    def memory_kills(self, name: str) -> int | None:
        """Untimed. How many of the sandbox's processes have been killed for memory. None is "not known"."""
        return None

    def usage(self, name: str) -> Usage | None:
        """Untimed, before a rollout's teardown. What the sandbox has cost the host since it was requested."""
        return None

    def disk_bytes(self) -> int | None:
        """Untimed, before `prepare` and after `close`. What the backend holds on this host's disks."""
        return None

    def ping(self) -> None:
        """For a remote backend: the cheapest request that it answers, timed as the round trip."""
        raise Unsupported("the driver has no request to time")

    def why_not(self, ability: Ability) -> str | None:
        """None if the backend has the ability, else the reason. By default, whether the method is its own."""
        if getattr(type(self), ability.value) is getattr(Driver, ability.value):
            return _LACKS[ability]
        return None

    def drop_cache(self) -> None:
        """Untimed, with no sandbox alive. Forget the image, so that the next start must fetch it."""
        raise Unsupported(_LACKS[Ability.DROP_CACHE])

    def make_cold(self, name: str) -> None:
        """Untimed, before `create(name)`. It must fetch a copy of the image, while others stay warm."""
        raise Unsupported(_LACKS[Ability.COLD_COPY])

    def remove_cold_copy(self, name: str) -> None:
        """Untimed, after `destroy(name)`. `close` must remove the copies for which this was never called."""
        return

    def pause(self, name: str) -> None:
        raise Unsupported(_LACKS[Ability.PAUSE])

    def resume(self, name: str) -> None:
        raise Unsupported(_LACKS[Ability.PAUSE])

    def snapshot(self, name: str) -> str:
        """Save the sandbox's state and leave it running. The snapshot goes when the sandbox is destroyed."""
        raise Unsupported(_LACKS[Ability.SNAPSHOT])

    def restore(self, snapshot: str, name: str) -> None:
        """Start a sandbox from what `snapshot` returned. The probe proves the snapshot with it."""
        raise Unsupported(_LACKS[Ability.SNAPSHOT])

    def fork(self, name: str, child: str) -> None:
        """Start `child` as a copy of a running sandbox, which goes on running."""
        raise Unsupported(_LACKS[Ability.FORK])

    def publish(self, image: Image) -> int:
        """Timed. Put in the store what this backend needs for `image`, and return the bytes added.

        `image` is the prepared one with its top layer changed. `prepare(image)`, a trial and `forget` follow.
        """
        raise Unsupported(_LACKS[Ability.PUBLISH])

    def forget(self, image: Image) -> None:
        """Untimed, once another image is prepared. Remove what only this published image needed."""
        return

    def set_elastic_quota(self, elastic: bool | None) -> None:
        """Give later sandboxes a quota that follows use, a fixed one, or with None the backend's usual."""
        raise Unsupported(_LACKS[Ability.QUOTA])

    def set_full_boot(self, full: bool) -> None:
        """Boot later sandboxes from nothing, instead of restoring a snapshot."""
        raise Unsupported(_LACKS[Ability.FULL_BOOT])

    def set_network(self, wanted: bool) -> None:
        """Untimed, after `prepare`. Give later sandboxes a network, or with False the backend's usual."""
        raise Unsupported(_LACKS[Ability.NETWORK])


AnyDriver = Driver[Any]

_LACKS = {
    Ability.DROP_CACHE: "it has no cache of the image that envtax can drop",
    Ability.PAUSE: "it cannot pause a sandbox",
    Ability.SNAPSHOT: "it cannot snapshot a sandbox",
    Ability.FORK: "it cannot fork a sandbox",
    Ability.PUBLISH: "envtax cannot publish a changed image to it",
    Ability.QUOTA: "it has no elastic quota to set against a fixed one",
    Ability.FULL_BOOT: "it restores no memory snapshot, so every start is already a full one",
    Ability.NETWORK: "its driver cannot give a sandbox a network",
    Ability.COLD_COPY: "envtax cannot give one of its sandboxes a cold image while others stay warm",
}
