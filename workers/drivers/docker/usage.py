"""What containers cost the host, where the engine runs on this one."""

from contextlib import suppress
from pathlib import Path

import docker
import psutil

from workers.drivers.contract import Usage
from workers.host.cgroups import Group
from workers.host.engines.client import is_podman
from workers.host.hierarchies import Hierarchies, groups_of
from workers.host.usage import bytes_written_by


def container_memory(container_id: str) -> int | None:
    """The proportional set size of its processes and of the shim or monitor that serves it.

    None where this host cannot see them: an engine in a VM, or processes that are another user's.
    """
    total = 0
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(FileNotFoundError, ProcessLookupError):
            try:
                if any(
                    container_id.encode() in (process / name).read_bytes() for name in ("cmdline", "cgroup")
                ):
                    lines = (process / "smaps_rollup").read_text().splitlines()
                    total += sum(int(line.split()[1]) * 1024 for line in lines if line.startswith("Pss:"))
            except PermissionError:
                return None
    return total or None


def engine_disk_bytes(engine: docker.APIClient) -> int | None:
    """All of its images, containers and volumes. Podman gives no total for layers."""
    if is_podman(engine):
        return None
    held = engine.df()
    # Engine 29 leaves out a size that is 0. It gives these totals, and from API 1.53 nothing else.
    if totals := [held[kind] for kind in ("ImageUsage", "ContainerUsage", "VolumeUsage") if kind in held]:
        return sum(total.get("TotalSize", 0) for total in totals)
    containers = (each.get("SizeRw") or 0 for each in held.get("Containers") or [])
    volumes = (max(0, each["UsageData"]["Size"]) for each in held.get("Volumes") or [])
    return int(held.get("LayersSize", 0) + sum(containers) + sum(volumes))


class ContainerUsage:
    """Finds cgroups by the container's ID, since an engine's process IDs may be of another namespace."""

    def __init__(self) -> None:
        self._example: tuple[str, Hierarchies] | None = None
        """One container and its groups, because reading every process for each would load the host."""

    def of(self, container_id: str) -> Usage | None:
        self._example = self._example or (container_id, _groups_of(container_id))
        known_id, folders = self._example
        group = Group.at(Hierarchies(*(folder.replace(known_id, container_id) for folder in folders)))
        if not (pids := group.pids()):
            return None
        peak, shim = group.peak_memory_bytes(), _shim_of(pids)
        if shim and peak:
            with suppress(psutil.AccessDenied):
                peak += shim.memory_full_info().pss
        # Only the shim has the counts of the commands that have ended.
        return Usage(peak, group.cpu_seconds(), bytes_written_by([shim.pid, *pids]) if shim else None)


def _groups_of(container_id: str) -> Hierarchies:
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(FileNotFoundError, ProcessLookupError, PermissionError):
            named = (process / "cgroup").read_text()
            if container_id in named and "conmon" not in named:
                folders = groups_of(str(process), seen_by="/proc/self")
                own = {name: folder for name, folder in folders.items() if container_id in folder}
                unified = own.get("", "")
                memory = own.get("memory", unified)
                return Hierarchies(cpu_usage=own.get("cpuacct", ""), memory=memory, unified=unified)
    return Hierarchies()


def _shim_of(pids: list[int]) -> psutil.Process | None:
    """containerd's process for this one container, which lives outside its cgroups."""
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(psutil.Process(pid).ppid())
            if parent.name().startswith("containerd-shim"):
                return parent
    return None
