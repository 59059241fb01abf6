"""What stands between a sandbox's commands and its host."""

import re
from enum import StrEnum

GVISOR = re.compile(r"runsc|gvisor|4\.4\.0 #1 SMP Sun Jan 10 15:06:54 PST 2016", re.IGNORECASE)
"""Matches the runtime's name, and the made-up kernel that gVisor shows in /proc/version."""
PLAIN_RUNTIMES = ("runc", "crun")


class Isolation(StrEnum):
    """The weakest first. Where it is not known, a field holds None."""

    NONE = "none"
    SHARED_KERNEL = "shared-kernel"
    USER_SPACE_KERNEL = "user-space-kernel"
    VIRTUAL_MACHINE = "virtual-machine"

    def is_weaker_than(self, other: "Isolation") -> bool:
        levels = list(Isolation)
        return levels.index(self) < levels.index(other)


def isolation_of_runtime(runtime: str) -> Isolation | None:
    """By the name of an OCI runtime, or of a Kubernetes RuntimeClass."""
    if GVISOR.search(runtime):
        return Isolation.USER_SPACE_KERNEL
    if re.search(r"\bkata\b", runtime):
        return Isolation.VIRTUAL_MACHINE
    return Isolation.SHARED_KERNEL if runtime in PLAIN_RUNTIMES else None
