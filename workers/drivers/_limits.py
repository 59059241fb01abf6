"""The CPU and memory of sandboxes that envtax limits with its own cgroups."""

from typing import NamedTuple

from workers.drivers.contract import Description, Isolation, Site, Treatment
from workers.host.cgroups import Group, Size
from workers.host.hierarchies import Hierarchies

MIB = 1024 * 1024


class Limits(NamedTuple):
    """Without a cgroup that we may write to, sandboxes run unlimited, and the description says so."""

    cgroups: Hierarchies = Hierarchies()
    most_cpus: float = 0

    @classmethod
    def within(cls, cgroups: Hierarchies) -> "Limits":
        return cls(cgroups, cgroups.most_cpus())

    def size(self, site: Site) -> Size:
        return Size(min(site.cpus, self.most_cpus), site.memory_mb * MIB)

    def group(self, name: str) -> Group:
        return Group(self.cgroups, name)

    def describe(self, site: Site, version: str, treatments: tuple[Treatment, ...]) -> Description:
        return Description(
            version,
            cpus=self.size(site).cpus if self.cgroups.cpu else None,
            memory_mb=site.memory_mb if self.cgroups.memory else None,
            treatments=treatments,
            isolation=Isolation.SHARED_KERNEL,
        )
