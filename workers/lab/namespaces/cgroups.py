"""One cgroup a sandbox in each hierarchy that we may write to, always below this process's own group.

Paths are plain text, because making and joining a group is part of every timed start.
"""

# ruff: noqa: PTH

import errno
import os
import re
import time
from contextlib import suppress
from typing import NamedTuple

PERIOD_MICROSECONDS = 100_000  # the kernel's default, and Docker's
LEAST_QUOTA_MICROSECONDS = 1000  # the kernel refuses less
POLL_SECONDS = 0.0002  # v1 has no event for "frozen" or "empty"
PATIENCE_SECONDS = 60  # a process that waits for a dead store can neither freeze nor die at once
NAME_START = "envtax-"
HARNESS_GROUP = "envtax.harness"


class Size(NamedTuple):
    cpus: float
    memory_bytes: int


class Usage(NamedTuple):
    cpu_seconds: float
    throttled_periods: int
    memory_bytes: int
    """Without the file cache that the kernel can take back."""


class Cgroups(NamedTuple):
    """For each job, the folder of our own group in the hierarchy that does it, or "" if none can."""

    cpu: str = ""
    cpu_usage: str = ""
    memory: str = ""
    freezer: str = ""
    unified: str = ""
    """The one v2 hierarchy. A job whose folder is another is done by v1."""

    @classmethod
    def find(cls, process: str = "/proc/self") -> "Cgroups":
        """Changes nothing. Call `enable` before making groups."""
        try:
            own = {name: path for name, path in _own_groups(process).items() if os.access(path, os.W_OK)}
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

    def enable(self) -> None:
        """v2 hands controllers down only from a group with no process in it, so ours move to a leaf."""
        wanted = {name for name in ("cpu", "memory") if self.unified and getattr(self, name) == self.unified}
        if wanted and not wanted <= set(_read(self.unified, "cgroup.subtree_control").split()):
            if os.path.exists(f"{self.unified}/cgroup.type"):  # the machine's root group is exempt
                os.makedirs(leaf := f"{self.unified}/{HARNESS_GROUP}", exist_ok=True)
                for pid in _read(self.unified, "cgroup.procs").split():
                    with suppress(ProcessLookupError):
                        _write(leaf, "cgroup.procs", pid)
            _write(self.unified, "cgroup.subtree_control", " ".join(f"+{name}" for name in sorted(wanted)))

    def most_cpus(self) -> float:
        """What the host and the groups above us allow. v1 refuses a child more than its parent has."""
        most, folder = float(len(os.sched_getaffinity(0))), self.cpu
        while folder and os.path.exists(f"{folder}/cgroup.procs"):
            with suppress(FileNotFoundError):
                if self.cpu == self.unified:
                    quota, period = _read(folder, "cpu.max").split()
                else:
                    quota, period = _read(folder, "cpu.cfs_quota_us"), _read(folder, "cpu.cfs_period_us")
                if quota.isdigit():
                    most = min(most, int(quota) / int(period))
            folder = os.path.dirname(folder)
        return most

    def names(self, prefix: str) -> set[str]:
        """The sandboxes that have a group in any hierarchy."""
        entries = (entry for folder in set(self) - {""} for entry in os.listdir(folder))
        return {entry.removeprefix(NAME_START) for entry in entries if entry.startswith(NAME_START + prefix)}


class Group:
    """One sandbox's cgroups. Making this object touches nothing."""

    def __init__(self, cgroups: Cgroups, name: str) -> None:
        self._at = Cgroups(*(folder and f"{folder}/{NAME_START}{name}" for folder in cgroups))

    def make_unified(self) -> int | None:
        """Returns a descriptor of the v2 group, for a process to be born in."""
        if not self._at.unified:
            return None
        os.mkdir(self._at.unified)
        return os.open(self._at.unified, os.O_PATH)

    def make_and_join_v1(self) -> None:
        for folder in set(self._at) - {"", self._at.unified}:
            os.mkdir(folder)
            _write(folder, "tasks", "0")  # a thread that moves itself takes no lock that waits for RCU

    def limit(self, size: Size, memory_ceiling: int | None = None) -> None:
        """Below `memory_ceiling`, a sandbox that outgrows `size` waits for more instead of being killed."""
        at, quota = self._at, max(int(size.cpus * PERIOD_MICROSECONDS), LEAST_QUOTA_MICROSECONDS)
        if at.cpu and at.cpu == at.unified:
            _write(at.cpu, "cpu.max", f"{quota} {PERIOD_MICROSECONDS}")
        elif at.cpu:
            _write(at.cpu, "cpu.cfs_quota_us", quota)
        if at.memory and at.memory == at.unified:
            _write(at.memory, "memory.max", memory_ceiling or size.memory_bytes)
            if memory_ceiling:
                _write(
                    at.memory,
                    "memory.high",
                    size.memory_bytes if size.memory_bytes < memory_ceiling else "max",
                )
        elif at.memory:
            _write(at.memory, "memory.limit_in_bytes", size.memory_bytes)
            if memory_ceiling:
                _write(at.memory, "memory.oom_control", int(size.memory_bytes < memory_ceiling))

    def usage(self) -> Usage:
        at = self._at
        cpu, memory = _read_table(at.cpu, "cpu.stat"), _read_table(at.memory, "memory.stat")
        if at.cpu == at.unified:
            seconds = cpu["usage_usec"] / 1e6
        else:
            seconds = int(_read(at.cpu_usage, "cpuacct.usage")) / 1e9
        held = int(_read(at.memory, "memory.current" if at.memory == at.unified else "memory.usage_in_bytes"))
        return Usage(seconds, cpu["nr_throttled"], held - memory["inactive_file"])

    def freeze(self) -> None:
        """Returns once every process has stopped."""
        folder, deadline = self._at.freezer, time.monotonic() + PATIENCE_SECONDS
        v2 = folder == self._at.unified
        _write(folder, *(("cgroup.freeze", "1") if v2 else ("freezer.state", "FROZEN")))
        while not (
            "frozen 1" in _read(folder, "cgroup.events") if v2 else _read(folder, "freezer.state") == "FROZEN"
        ):
            if time.monotonic() > deadline:
                raise TimeoutError("the sandbox did not freeze")
            time.sleep(POLL_SECONDS)

    def thaw(self) -> None:
        v2 = self._at.freezer == self._at.unified
        _write(self._at.freezer, *(("cgroup.freeze", "0") if v2 else ("freezer.state", "THAWED")))

    def let_die(self) -> None:
        """Thaw a v1 freezer, which holds back even SIGKILL."""
        if self._at.freezer not in ("", self._at.unified):
            with suppress(FileNotFoundError):
                self.thaw()

    def remove(self) -> None:
        """Call once its processes are dead or dying."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        for folder in set(self._at) - {""}:
            while not _remove_if_empty(folder):
                if time.monotonic() > deadline:
                    raise TimeoutError(f"a process is still in the cgroup {folder}")
                time.sleep(POLL_SECONDS)

    def remove_if_empty(self) -> None:
        for folder in set(self._at) - {""}:
            _remove_if_empty(folder)


def _own_groups(process: str) -> dict[str, str]:
    """The folder of the process's group for each v1 controller, and under "" for v2."""
    paths = {}
    for line in _read(process, "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        paths |= dict.fromkeys(controllers.split(","), path.removesuffix(f"/{HARNESS_GROUP}") or "/")
    folders: dict[str, str] = {}
    mounts = re.findall(
        r"(?m)^\S+ \S+ \S+ (\S+) (\S+) .* - (cgroup2?) \S+ (\S+)$", _read(process, "mountinfo")
    )
    for root, mount_point, kind, options in mounts:
        for name in paths.keys() & (options.split(",") if kind == "cgroup" else [""]):
            if not (below := os.path.relpath(paths[name], root)).startswith(".."):
                folders.setdefault(name, os.path.normpath(f"{mount_point}/{below}"))
    return folders


def _usable_controllers(folder: str) -> list[str]:
    """We rearrange a v2 group only if it was handed over: by systemd, or as a container's own."""
    is_top = not os.path.exists(f"{folder}/../cgroup.procs")
    if is_top or {"user.delegate", "trusted.delegate"} & set(os.listxattr(folder)):
        return _read(folder, "cgroup.controllers").split()
    return _read(folder, "cgroup.subtree_control").split()


def _remove_if_empty(folder: str) -> bool:
    try:
        os.rmdir(folder)
    except OSError as error:
        if error.errno == errno.EBUSY:
            return False
        if error.errno not in (errno.ENOENT, errno.ENODEV):  # another thread removed it
            raise
    return True


def _read(folder: str, name: str) -> str:
    with open(f"{folder}/{name}", "rb") as file:
        return os.fsdecode(file.read()).strip()


def _read_table(folder: str, name: str) -> dict[str, int]:
    return {key: int(value) for key, value in map(str.split, _read(folder, name).splitlines())}


def _write(folder: str, name: str, value: object) -> None:
    fd = os.open(f"{folder}/{name}", os.O_WRONLY | os.O_TRUNC)
    try:
        os.write(fd, str(value).encode())
    finally:
        os.close(fd)
