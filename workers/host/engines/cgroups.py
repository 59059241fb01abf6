"""A cgroup for a private engine in every hierarchy, which the engine takes for the machine's root."""

import os
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from workers.host import linux

REMOVE_SECONDS = 10
"""A cgroup stays busy for a moment after its last process has died."""


@dataclass(frozen=True, slots=True)
class _Hierarchy:
    controllers: str
    """Blank for cgroup v2."""
    mount: Path
    own_group: Path

    @property
    def parent(self) -> Path:
        """On v2 a group with processes cannot hand controllers down, so go to the nearest that does."""
        if self.controllers or not (self.mount / "cgroup.controllers").read_text().count("memory"):
            return self.own_group
        above = [
            group for group in (self.own_group, *self.own_group.parents) if group.is_relative_to(self.mount)
        ]
        delegating = (group for group in above if "memory" in (group / "cgroup.subtree_control").read_text())
        return next(delegating, self.own_group)


def _hierarchies() -> list[_Hierarchy]:
    mounts = [line.split() for line in Path("/proc/self/mountinfo").read_text().splitlines()]
    found = []
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        for _, _, _, root, mount, *_, kind, _, options in mounts:
            is_v1 = kind == "cgroup" and set(controllers.split(",")) <= set(options.split(","))
            if (is_v1 if controllers else kind == "cgroup2") and Path(group).is_relative_to(root):
                found.append(_Hierarchy(controllers, Path(mount), Path(mount, Path(group).relative_to(root))))
                break
    return found


class EngineCgroups:
    def __init__(self, name: str, record: Path) -> None:
        """`record` lists the groups, since a later start may be in another cgroup than this one."""
        self._groups = {hierarchy: hierarchy.parent / name for hierarchy in _hierarchies()}
        self._name = name
        self._record = record

    def make(self) -> None:
        self._record.write_text("\n".join(str(group.parent) for group in self._groups.values()))
        for hierarchy, group in self._groups.items():
            group.mkdir(exist_ok=True)
            if "cpuset" in hierarchy.controllers:  # a new one has no CPU to run on
                for setting in ("cpuset.cpus", "cpuset.mems"):
                    (group / setting).write_text((group.parent / setting).read_text())

    def enter(self) -> None:
        """Call it in a private mount namespace."""
        for group in self._groups.values():
            (group / "cgroup.procs").write_text("0")
        linux.unshare(linux.CLONE_NEWCGROUP)
        for hierarchy in self._groups:
            mount = str(hierarchy.mount)
            kind = "cgroup" if hierarchy.controllers else "cgroup2"
            subprocess.run(["umount", "--no-mtab", "--lazy", mount], check=True)
            linux.mount(kind, mount, kind, options=hierarchy.controllers)
            if kind == "cgroup2":
                _delegate(hierarchy.mount)

    def thaw(self) -> None:
        """On v1, a paused container outlives SIGKILL until it is thawed."""
        for group in self._recorded():
            with suppress(OSError):
                if (group / "freezer.state").exists():
                    (group / "freezer.state").write_text("THAWED")

    def remove(self) -> None:
        deadline = time.monotonic() + REMOVE_SECONDS
        while (groups := self._recorded()) and time.monotonic() < deadline:
            self.thaw()
            for group in groups:
                try:
                    group.rmdir()
                except OSError:
                    time.sleep(0.01)

    def _recorded(self) -> list[Path]:
        """Those that exist, deepest first."""
        parents = self._record.read_text().splitlines() if self._record.exists() else []
        return [Path(group) for parent in parents for group, _, _ in os.walk(Path(parent, self._name), False)]


def _delegate(root: Path) -> None:
    """Move to a leaf, so that the containers' groups can have controllers."""
    (root / "engine").mkdir(exist_ok=True)
    (root / "engine/cgroup.procs").write_text("0")
    for controller in (root / "cgroup.controllers").read_text().split():
        (root / "cgroup.subtree_control").write_text(f"+{controller}")
