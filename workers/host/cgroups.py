"""One sandbox's cgroups: its limits, its use and its freezer."""

# ruff: noqa: PTH102, PTH106

import errno
import os
import signal
import time
from contextlib import suppress
from typing import NamedTuple

from workers.host.hierarchies import NAME_START, Hierarchies, read, read_table, write

PERIOD_MICROSECONDS = 100_000  # the kernel's default, and Docker's
LEAST_QUOTA_MICROSECONDS = 1000  # the kernel refuses less
POLL_SECONDS = 0.0002  # v1 has no event for "frozen" or "empty"
PATIENCE_SECONDS = 60  # a process that waits for a dead store can neither freeze nor die at once
_ENTER = 'until [ "$1" = -- ]; do echo 0 >"$1" || exit; shift; done; shift; exec "$@"'


class Size(NamedTuple):
    cpus: float
    memory_bytes: int


class Demand(NamedTuple):
    cpu_seconds: float
    throttled_periods: int
    memory_bytes: int
    """Without the file cache that the kernel can take back."""


class Group:
    """One sandbox's cgroups. Making this object touches nothing."""

    def __init__(self, cgroups: Hierarchies, name: str) -> None:
        self._at = Hierarchies(*(folder and f"{folder}/{NAME_START}{name}" for folder in cgroups))

    @classmethod
    def at(cls, folders: Hierarchies) -> "Group":
        """One that somebody else has made and named."""
        group = cls(Hierarchies(), "")
        group._at = folders
        return group

    def make_unified(self) -> int | None:
        """Returns a descriptor of the v2 group, for a process to be born in."""
        if not self._at.unified:
            return None
        os.mkdir(self._at.unified)
        return os.open(self._at.unified, os.O_PATH)

    def make_and_join_v1(self) -> None:
        for folder in set(self._at) - {"", self._at.unified}:
            os.mkdir(folder)
            write(folder, "tasks", "0")  # a thread that moves itself takes no lock that waits for RCU

    def make(self) -> None:
        for folder in set(self._at) - {""}:
            os.mkdir(folder)

    def entering(self) -> list[str]:
        """What to put before a command so that it runs in the group."""
        folders = set(self._at) - {""}
        files = [f"{each}/{'cgroup.procs' if each == self._at.unified else 'tasks'}" for each in folders]
        return ["/bin/sh", "-c", _ENTER, "sh", *files, "--"] if files else []

    def take(self, pid: int) -> None:
        for folder in set(self._at) - {""}:
            with suppress(ProcessLookupError):
                write(folder, "cgroup.procs", pid)

    def limit(self, size: Size, memory_ceiling: int | None = None) -> None:
        """Below `memory_ceiling`, a sandbox that outgrows `size` waits for more instead of being killed."""
        at, quota = self._at, max(int(size.cpus * PERIOD_MICROSECONDS), LEAST_QUOTA_MICROSECONDS)
        if at.cpu and at.cpu == at.unified:
            write(at.cpu, "cpu.max", f"{quota} {PERIOD_MICROSECONDS}")
        elif at.cpu:
            write(at.cpu, "cpu.cfs_quota_us", quota)
        if at.memory and at.memory == at.unified:
            write(at.memory, "memory.max", memory_ceiling or size.memory_bytes)
            if memory_ceiling:
                write(
                    at.memory,
                    "memory.high",
                    size.memory_bytes if size.memory_bytes < memory_ceiling else "max",
                )
        elif at.memory:
            write(at.memory, "memory.limit_in_bytes", size.memory_bytes)
            if memory_ceiling:
                write(at.memory, "memory.oom_control", int(size.memory_bytes < memory_ceiling))

    def confine(self, size: Size, memory_ceiling: int | None = None) -> None:
        """Its first limits. As in Docker it cannot swap, or the memory limit would only slow a command."""
        self.limit(size, memory_ceiling)
        if folder := self._at.memory:
            with suppress(FileNotFoundError):  # a kernel that does not account for swap
                write(folder, "memory.swap.max" if folder == self._at.unified else "memory.swappiness", 0)

    def demand(self) -> Demand:
        at = self._at
        cpu, memory = read_table(at.cpu, "cpu.stat"), read_table(at.memory, "memory.stat")
        held = int(read(at.memory, "memory.current" if at.memory == at.unified else "memory.usage_in_bytes"))
        return Demand(self.cpu_seconds() or 0, cpu["nr_throttled"], held - memory["inactive_file"])

    def cpu_seconds(self) -> float | None:
        """A v2 group counts it even without the CPU controller."""
        at = self._at
        if at.cpu_usage not in ("", at.unified):
            return int(read(at.cpu_usage, "cpuacct.usage")) / 1e9
        return read_table(at.unified, "cpu.stat")["usage_usec"] / 1e6 if at.unified else None

    def peak_memory_bytes(self) -> int | None:
        """With kernel memory, and the file cache that its processes were the first to fill."""
        folder = self._at.memory
        name = "memory.peak" if folder == self._at.unified else "memory.max_usage_in_bytes"
        with suppress(FileNotFoundError):  # v2 has kept the peak since Linux 5.19
            return int(read(folder, name)) if folder else None
        return None

    def pids(self) -> list[int]:
        folder = self._at.memory or self._at.cpu or self._at.unified
        return list(map(int, read(folder, "cgroup.procs").split())) if folder else []

    def memory_kills(self) -> int | None:
        """None where the sandbox has no memory cgroup."""
        if not (folder := self._at.memory):
            return None
        counters = read_table(folder, "memory.events" if folder == self._at.unified else "memory.oom_control")
        return counters.get("oom_kill")

    def freeze(self) -> None:
        """Returns once every process has stopped."""
        folder, deadline = self._at.freezer, time.monotonic() + PATIENCE_SECONDS
        v2 = folder == self._at.unified
        write(folder, *(("cgroup.freeze", "1") if v2 else ("freezer.state", "FROZEN")))
        while not (
            "frozen 1" in read(folder, "cgroup.events") if v2 else read(folder, "freezer.state") == "FROZEN"
        ):
            if time.monotonic() > deadline:
                raise TimeoutError("the sandbox did not freeze")
            time.sleep(POLL_SECONDS)

    def thaw(self) -> None:
        v2 = self._at.freezer == self._at.unified
        write(self._at.freezer, *(("cgroup.freeze", "0") if v2 else ("freezer.state", "THAWED")))

    def let_die(self) -> None:
        """Thaw a v1 freezer, which holds back even SIGKILL."""
        if self._at.freezer not in ("", self._at.unified):
            with suppress(FileNotFoundError):
                self.thaw()

    def kill(self) -> None:
        """For a sandbox that has no first process to take the others with it. It need not exist."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        with suppress(FileNotFoundError):
            while (pids := self.pids()) and time.monotonic() < deadline:
                for pid in pids:
                    with suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
                time.sleep(POLL_SECONDS)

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


def _remove_if_empty(folder: str) -> bool:
    try:
        os.rmdir(folder)
    except OSError as error:
        if error.errno == errno.EBUSY:
            return False
        if error.errno not in (errno.ENOENT, errno.ENODEV):  # another thread removed it
            raise
    return True
