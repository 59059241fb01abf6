"""Our own small version of the container path that DeepSeek describes for DSec."""

import os

from workers.drivers.contract import Ability, Mechanism, Options, Unavailable
from workers.drivers.reference.namespaces.lazy_driver import LazyDriver
from workers.host import loop_device
from workers.host.hierarchies import Hierarchies
from workers.host.requirements import (
    AS_ROOT,
    EROFS_KERNEL,
    device_remedy,
    require_file_system,
    require_linux,
    require_mkfs_erofs,
)
from workers.images.erofs import PACKED_EROFS

MECHANISM = Mechanism(
    system="DSec",
    shares=(
        "Base, workspace and toolkit are separate EROFS layers, stacked by overlayfs",
        "Metadata is fetched first (ours is compressed), and data in 256 KiB chunks when it is touched",
        "Pause freezes the sandbox's processes",
    ),
    lacks=(
        "Any of DSec's code, which is not public",
        "3FS: data comes from one local store, through FUSE and a loop device",
        "The SDK, scheduler and cluster: this is one node, with no API in front of it",
        "DSec's microVMs and VMs, its shared page cache for them, and its CPU classes",
        "Networking and a seccomp filter",
    ),
)


class DsecStyleDriver(LazyDriver[Options]):
    """Starts sandboxes on EROFS layers whose data is fetched when it is touched."""

    mechanism = MECHANISM
    layer_format = "workers.drivers.reference.namespaces.lazy_layers:LazyErofs"
    converted_to = PACKED_EROFS

    def check(self) -> None:
        require_linux(EROFS_KERNEL)
        if os.geteuid() != 0:
            raise Unavailable("only root can mount EROFS", AS_ROOT)
        super().check()
        require_mkfs_erofs()
        require_file_system("erofs")
        if not loop_device.CONTROL.exists():
            raise Unavailable("this host has no loop devices", device_remedy("loop"))

    def needed(self, cgroups: Hierarchies) -> Hierarchies:
        """A v2 group, which it joins for the freezer, counts CPU time too."""
        return cgroups._replace(cpu_usage="") if cgroups.unified else cgroups

    def why_not(self, ability: Ability) -> str | None:
        if ability is Ability.PAUSE and not Hierarchies.find().freezer:
            return "pausing requires the cgroup freezer, and envtax is not allowed to create cgroups here"
        return super().why_not(ability)

    def pause(self, name: str) -> None:
        self._sandbox(name).group.freeze()

    def resume(self, name: str) -> None:
        self._sandbox(name).group.thaw()
