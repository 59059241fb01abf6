"""What a driver must do. This module is the only Python API that envtax offers.

A driver's methods block and are thread-safe. They never read a clock to time anything and never
retry: the probe times every backend with the same code and keeps its own deadlines. Any exception
becomes a failed sample, with the exception's text as its cause.
"""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from measurements.recorded.conditions import Treatment
from measurements.recorded.isolation import Isolation
from measurements.samples import Family
from workers.drivers._terms import LACKS, Ability, Description, Mechanism, Options, Site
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
    "Isolation",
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
    splits_starts: ClassVar[bool] = False
    """It has `schedule` and `pull_seconds`, so a start's time is also reported in parts."""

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
    def store_address(self) -> str:
        """The host:port on which the store must listen for this backend. Blank is any port on loopback."""
        return ""

    @property
    def takes_images(self) -> bool:
        """Whether `prepare` decides what sandboxes start from, be it from the store or by the name alone."""
        return self.uses_store

    @property
    def fetches_in_prepare(self) -> bool:
        """Whether `prepare` brings the image to the node, so that not even its first start is cold."""
        return False

    def check(self) -> None:
        """Raise `Unavailable` if the backend cannot run here. Quick, and starts no sandbox."""
        return

    def prepare(self, image: Image) -> None:
        """Untimed. Later sandboxes start from `image`. Called again whenever the image changes."""
        return

    def describe(self) -> Description:
        """Called after `prepare`."""
        return Description()

    def schedule(self, name: str) -> None:
        """With `splits_starts`, just before `create`. Request the sandbox, and return once it has a node."""
        return

    def pull_seconds(self, name: str) -> float | None:
        """After a start, and at once. How long the node says that it pulled: 0 if it had the image."""
        return None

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

    def why_waiting(self, name: str) -> str:
        """After a deadline, and at once. What is known of the call on `name` that still blocks."""
        return ""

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
        raise Unsupported("the driver cannot time a round trip to the backend")

    def why_not(self, ability: Ability) -> str | None:
        """None if the backend has the ability, else the reason. By default, whether the method is its own."""
        if getattr(type(self), ability.value) is getattr(Driver, ability.value):
            return LACKS[ability]
        return None

    def drop_cache(self) -> None:
        """Untimed, with no sandbox alive. Forget the image, so that the next start must fetch it."""
        raise Unsupported(LACKS[Ability.DROP_CACHE])

    def make_cold(self, name: str) -> None:
        """Untimed, before `create(name)`. It must fetch a copy of the image, while others stay warm."""
        raise Unsupported(LACKS[Ability.COLD_COPY])

    def remove_cold_copy(self, name: str) -> None:
        """Untimed, after `destroy(name)`. `close` must remove the copies for which this was never called."""
        return

    def pause(self, name: str) -> None:
        raise Unsupported(LACKS[Ability.PAUSE])

    def resume(self, name: str) -> None:
        raise Unsupported(LACKS[Ability.PAUSE])

    def snapshot(self, name: str) -> str:
        """Save the sandbox's state and leave it running. The snapshot goes when the sandbox is destroyed."""
        raise Unsupported(LACKS[Ability.SNAPSHOT])

    def restore(self, snapshot: str, name: str) -> None:
        """Start a sandbox from what `snapshot` returned. The probe proves the snapshot with it."""
        raise Unsupported(LACKS[Ability.SNAPSHOT])

    def fork(self, name: str, child: str) -> None:
        """Start `child` as a copy of a running sandbox, which goes on running."""
        raise Unsupported(LACKS[Ability.FORK])

    def publish(self, image: Image) -> int:
        """Timed. Put in the store what this backend needs for `image`, and return the bytes added.

        `image` is the prepared one with its top layer changed. `prepare(image)`, a trial and `forget` follow.
        """
        raise Unsupported(LACKS[Ability.PUBLISH])

    def forget(self, image: Image) -> None:
        """Untimed, once another image is prepared. Remove what only this published image needed."""
        return

    def set_elastic_quota(self, elastic: bool | None) -> None:
        """Give later sandboxes a quota that follows use, a fixed one, or with None the backend's usual."""
        raise Unsupported(LACKS[Ability.QUOTA])

    def set_full_boot(self, full: bool) -> None:
        """Boot later sandboxes from nothing, instead of restoring a snapshot."""
        raise Unsupported(LACKS[Ability.FULL_BOOT])

    def set_network(self, wanted: bool) -> None:
        """Untimed, after `prepare`. Give later sandboxes a network, or with False the backend's usual."""
        raise Unsupported(LACKS[Ability.NETWORK])

    def upload(self, name: str, source: Path, target: str) -> None:
        """Copy this host's file to a new one at an absolute path in the sandbox, whose folder exists."""
        raise Unsupported(LACKS[Ability.UPLOAD])

    def download(self, name: str, source: str, target: Path) -> None:
        """Copy the sandbox's file, given by its absolute path, to a new one on this host."""
        raise Unsupported(LACKS[Ability.DOWNLOAD])

    def _require_ability(self, ability: Ability) -> None:
        if reason := self.why_not(ability):
            raise Unsupported(reason)


AnyDriver = Driver[Any]
