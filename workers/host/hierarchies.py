"""Where this process may make cgroups, on v1, v2 or both: always below its own group.

Paths are plain text, because writing to these files is part of every timed start.
"""

# ruff: noqa: PTH103, PTH110, PTH119, PTH120, PTH123, PTH208

import os
import re
from contextlib import suppress
from typing import NamedTuple

NAME_START = "envtax-"
HARNESS_GROUP = "envtax.harness"
SCOPE_START = "envtax.delegated-"
"""Names the scopes that we ask for. systemd marks those of root as delegated, but not always a user's."""


class Hierarchies(NamedTuple):
    """For each job, the folder of our own group in the hierarchy that does it, or "" if none can."""

    cpu: str = ""
    cpu_usage: str = ""
    memory: str = ""
    freezer: str = ""
    unified: str = ""
    """The one v2 hierarchy. A job whose folder is another is done by v1."""

    @classmethod
    def find(cls, process: str = "/proc/self") -> "Hierarchies":
        """Changes nothing. Call `enable` before making groups."""
        try:
            own = {name: path for name, path in groups_of(process).items() if os.access(path, os.W_OK)}
        except FileNotFoundError:
            return cls()
        unified = own.get("", "")
        offered = _usable_controllers(unified) if unified else []

        def folder(v1: str, v2: str) -> str:
            return own.get(v1) or (unified if v2 in offered else "")

        # v2's freezer comes first, because v1's keeps a frozen process from being killed.
        freezer = unified or own.get("freezer", "")
        return cls(
            folder("cpu", "cpu"), folder("cpuacct", "cpu"), folder("memory", "memory"), freezer, unified
        )

    def without_freezer(self) -> "Hierarchies":
        """Every hierarchy adds to the cost of a start."""
        return self._replace(
            freezer="", unified=self.unified if self.unified in (self.cpu, self.memory) else ""
        )

    def enable(self) -> "Hierarchies":
        """Turn v2's controllers on for our children. Returns what can really be used."""
        wanted = {name for name in ("cpu", "memory") if self.unified and getattr(self, name) == self.unified}
        try:
            if wanted and not wanted <= set(read(self.unified, "cgroup.subtree_control").split()):
                _hand_down(self.unified, wanted)
        except OSError:
            cpu, cpu_usage, memory = ("" if folder == self.unified else folder for folder in self[:3])
            return self._replace(cpu=cpu, cpu_usage=cpu_usage, memory=memory)
        return self

    def most_cpus(self) -> float:
        """What the host and the groups above us allow. v1 refuses a child more than its parent has."""
        most, folder = float(len(os.sched_getaffinity(0))), self.cpu
        while folder and os.path.exists(f"{folder}/cgroup.procs"):
            with suppress(FileNotFoundError):
                if self.cpu == self.unified:
                    quota, period = read(folder, "cpu.max").split()
                else:
                    quota, period = read(folder, "cpu.cfs_quota_us"), read(folder, "cpu.cfs_period_us")
                if quota.isdigit():
                    most = min(most, int(quota) / int(period))
            folder = os.path.dirname(folder)
        return most

    def names(self, prefix: str) -> set[str]:
        """The sandboxes that have a group in any hierarchy."""
        entries = (entry for folder in set(self) - {""} for entry in os.listdir(folder))
        return {entry.removeprefix(NAME_START) for entry in entries if entry.startswith(NAME_START + prefix)}


def groups_of(process: str, seen_by: str = "") -> dict[str, str]:
    """The folder of the process's group for each v1 controller, and under "" for v2.

    `seen_by` is the process whose mounts the folders are in, where that is another.
    """
    paths: dict[str, str] = {}
    for line in read(process, "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        paths |= dict.fromkeys(controllers.split(","), path.removesuffix(f"/{HARNESS_GROUP}") or "/")
    folders: dict[str, str] = {}
    mounts = re.findall(
        r"(?m)^\S+ \S+ \S+ (\S+) (\S+) .* - (cgroup2?) \S+ (\S+)$", read(seen_by or process, "mountinfo")
    )
    for root, mount_point, kind, options in mounts:
        for name in paths.keys() & (options.split(",") if kind == "cgroup" else [""]):
            if not (below := os.path.relpath(paths[name], root)).startswith(".."):
                folders.setdefault(name, os.path.normpath(f"{mount_point}/{below}"))
    return folders


def _usable_controllers(folder: str) -> list[str]:
    """We rearrange a v2 group only if it was handed over: by systemd, or as a container's own."""
    is_top = not os.path.exists(f"{folder}/../cgroup.procs")
    is_our_scope = os.path.basename(folder).startswith(SCOPE_START)
    if is_top or is_our_scope or {"user.delegate", "trusted.delegate"} & set(os.listxattr(folder)):
        return read(folder, "cgroup.controllers").split()
    return read(folder, "cgroup.subtree_control").split()


def _hand_down(folder: str, controllers: set[str]) -> None:
    """v2 hands controllers down only from a group with no process in it, so its own move to a leaf."""
    if os.path.exists(f"{folder}/cgroup.type"):  # the machine's root group has no type, and is exempt
        os.makedirs(leaf := f"{folder}/{HARNESS_GROUP}", exist_ok=True)
        for pid in read(folder, "cgroup.procs").split():
            with suppress(ProcessLookupError):
                write(leaf, "cgroup.procs", pid)
    write(folder, "cgroup.subtree_control", " ".join(f"+{name}" for name in sorted(controllers)))


def read(folder: str, name: str) -> str:
    with open(f"{folder}/{name}", "rb") as file:
        return os.fsdecode(file.read()).strip()


def read_table(folder: str, name: str) -> dict[str, int]:
    return {key: int(value) for key, value in map(str.split, read(folder, name).splitlines())}


def write(folder: str, name: str, value: object) -> None:
    fd = os.open(f"{folder}/{name}", os.O_WRONLY | os.O_TRUNC)
    try:
        os.write(fd, str(value).encode())
    finally:
        os.close(fd)
