"""Our own small version of the mechanisms that Tencent WeChat describes for WeEnv."""

import pickle

import psutil

from workers.drivers.contract import Ability, Mechanism, Options, Site
from workers.drivers.reference.namespaces.lazy_driver import LazyDriver
from workers.drivers.reference.namespaces.messages import Bounds
from workers.drivers.reference.namespaces.sandbox import Sandbox
from workers.host.cgroups import Size
from workers.host.helper_process import HelperProcess
from workers.host.hierarchies import Hierarchies
from workers.host.requirements import require_program
from workers.images.squashfs import SQUASHFS

MEMORY_GROWTH = 8  # an elastic sandbox may reach this many times the memory asked
HOST_MEMORY_SHARE = 0.5  # but no more of the host's than this, so that the harness survives
NO_QUOTAS = (
    "envtax is not allowed to set CPU and memory quotas here: on cgroup v2, put "
    "`python -m workers.host.delegated_scope` before the envtax command, and on v1 run envtax as root"
)


class WeenvStyleDriver(LazyDriver[Options]):
    """Composes layers fetched on demand in a user namespace, with quotas that can follow use.

    Its usual quota is the fixed one, so that it is compared with other backends at the same size.
    """

    layer_format = "workers.drivers.reference.namespaces.lazy_layers:LazySquashfs"
    converted_to = SQUASHFS
    mechanism = Mechanism(
        system="WeEnv",
        shares=(
            "Layer groups are published independently, and joined by overlayfs at the start",
            "Contents are fetched on demand (ours reads up to 256 KiB ahead)",
            "In the quota scenario, CPU and memory quotas follow use: sampled every 200 ms, "
            "they grow fast and shrink slowly",
        ),
        lacks=(
            "Any of WeEnv's code, which is not public: SquashFS, the user namespace and the quota's "
            "thresholds are our choices",
            "Groups of several layers: each layer of the image is one group",
            "A scheduler and cluster: this is one node, with no API in front of it",
            "Networking and a seccomp filter",
        ),
    )

    def __init__(self, options: Options, site: Site) -> None:
        super().__init__(options, site)
        self._elastic = False
        self._controller: HelperProcess | None = None
        self._host_memory = 0

    @property
    def user_namespace(self) -> bool:
        return True

    def check(self) -> None:
        super().check()
        require_program("unshare", "util-linux")
        require_program("mksquashfs", "squashfs-tools")
        require_program("squashfuse_ll", "squashfuse")

    def why_not(self, ability: Ability) -> str | None:
        if ability is Ability.QUOTA:
            cgroups = self._limits.cgroups if self._node else Hierarchies.find()
            return None if cgroups.cpu and cgroups.cpu_usage and cgroups.memory else NO_QUOTAS
        return super().why_not(ability)

    def set_elastic_quota(self, elastic: bool | None) -> None:
        if elastic is not None:
            self._require_ability(Ability.QUOTA)
        if elastic and self._controller is None:
            self._controller = HelperProcess(
                "workers.drivers.reference.namespaces.quota", pickle.dumps(Hierarchies.find()).hex()
            )
            self._host_memory = psutil.virtual_memory().total
        self._elastic = bool(elastic)

    def create(self, name: str) -> None:
        super().create(name)
        if self._elastic and self._controller:
            self._controller.channel.send(pickle.dumps(Bounds(name, self._size(), self._largest_size())))

    def close(self) -> None:
        controller, self._controller, self._elastic = self._controller, None, False
        if controller:
            controller.close()
        super().close()

    def _obtain(self, name: str) -> Sandbox:
        return self._request(name, self._largest_size().memory_bytes if self._elastic else None)

    def _largest_size(self) -> Size:
        asked = self._size().memory_bytes
        memory = min(asked * MEMORY_GROWTH, int(self._host_memory * HOST_MEMORY_SHARE))
        return Size(self._limits.most_cpus, max(memory, asked))
