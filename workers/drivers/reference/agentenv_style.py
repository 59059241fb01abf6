"""Our own small implementation of the mechanism that AgentENV publishes. It is not AgentENV."""

import os
import platform
import secrets
import sys
from contextlib import suppress

import psutil

from workers.drivers.contract import (
    Description,
    DriverError,
    ExecResult,
    Family,
    Isolation,
    Mechanism,
    Options,
    Site,
    Treatment,
    Unavailable,
    Usage,
)
from workers.drivers.reference.microvm.guest import find_busybox
from workers.drivers.reference.microvm.kernel import find_kernel
from workers.drivers.reference.microvm.node import MicrovmNode
from workers.drivers.reference.microvm.processes import QEMU, guest_usage, kill_guest, running_guests
from workers.drivers.reference.microvm.sandbox import Sandbox
from workers.host.requirements import require_fuse, require_mkfs_erofs, require_namespaces, require_program
from workers.host.usage import folder_bytes


class AgentenvStyleDriver(MicrovmNode):
    """A QEMU microVM restored from a shared memory snapshot, its disk fetched on demand."""

    family = Family.REFERENCE
    mechanism = Mechanism(
        system="AgentENV",
        shares=(
            "Each sandbox is a microVM, restored from a memory snapshot that they all share copy-on-write.",
            "The disk is made of layers, whose blocks are fetched from the store when first touched.",
            "Snapshots and forks copy only the memory written since the restore.",
            "A paused sandbox is a snapshot, and has no running process.",
        ),
        lacks=(
            "It runs QEMU and EROFS, not Firecracker and OverlayBD. Without KVM it emulates the CPU.",
            "The memory snapshot stays on the node, even for a cold start; AgentENV fetches it on demand. "
            "It contains the booted kernel, the mounted layers and the inodes of /bin/sh and its libraries, "
            "but no file's contents.",
            "It has no network and no API server. It has no pool: every start waits for a new QEMU.",
            "A sandbox's writes stay in its memory, not in a disk layer. Snapshots never leave the node.",
        ),
    )

    def __init__(self, options: Options, site: Site) -> None:
        super().__init__(options, site)
        self._full_boot = False
        self._sandboxes: dict[str, Sandbox] = {}

    def check(self) -> None:
        if (sys.platform, platform.machine()) != ("linux", "x86_64"):
            raise Unavailable("its microVM needs Linux on x86-64", "run envtax on an x86-64 Linux host")
        require_program(QEMU, "qemu-system-x86")
        require_mkfs_erofs()
        find_busybox()
        require_fuse()
        require_namespaces(user_namespace=os.geteuid() != 0)
        find_kernel()

    def describe(self) -> Description:
        hardware = self._ready().blueprint.hardware
        treatments = (Treatment.RESIDENT_SHELL, Treatment.WRITES_IN_MEMORY)
        return Description(
            self.version,
            not hardware.kvm,
            hardware.cpus,
            hardware.memory_mb,
            treatments,
            Isolation.VIRTUAL_MACHINE,
        )

    def create(self, name: str) -> None:
        self._add(name).start(None if self._full_boot else self._ready().template)

    def exec(self, name: str, command: str) -> ExecResult:
        return self._sandbox(name).run(command)

    def destroy(self, name: str) -> None:
        if sandbox := self._sandboxes.get(name):
            sandbox.destroy()
        elif name.startswith(self.site.prefix):
            kill_guest(name)
        self._sandboxes.pop(name, None)

    def leftovers(self) -> list[str]:
        paused = [name for name, sandbox in self._sandboxes.copy().items() if sandbox.paused]
        return sorted({*running_guests(self.site.prefix), *paused})

    def close(self) -> None:
        for name in self._sandboxes.copy():
            self.destroy(name)
        super().close()

    def memory_bytes(self, name: str) -> int | None:
        if pid := self._sandbox(name).pid:
            with suppress(psutil.NoSuchProcess):
                return psutil.Process(pid).memory_full_info().pss
        return None

    def memory_kills(self, name: str) -> int | None:
        return self._sandbox(name).memory_kills()

    def usage(self, name: str) -> Usage | None:
        return guest_usage(pid) if (pid := self._sandbox(name).pid) else None

    def disk_bytes(self) -> int | None:
        return folder_bytes(self.site.folder)

    def pause(self, name: str) -> None:
        self._sandbox(name).pause()

    def resume(self, name: str) -> None:
        self._sandbox(name).resume()

    def snapshot(self, name: str) -> str:
        sandbox, snapshot = self._sandbox(name), f"{name}/{secrets.token_hex(8)}"
        sandbox.snapshots[snapshot] = sandbox.snapshot()
        return snapshot

    def restore(self, snapshot: str, name: str) -> None:
        owner = self._sandboxes.get(snapshot.partition("/")[0])
        if not (owner and snapshot in owner.snapshots):
            raise DriverError(f"there is no snapshot {snapshot}")
        self._add(name, owner).start(owner.snapshots[snapshot])

    def fork(self, name: str, child: str) -> None:
        parent = self._sandbox(name)
        self._add(child, parent).start(parent.snapshot())

    def set_full_boot(self, full: bool) -> None:
        self._full_boot = full

    def _add(self, name: str, parent: Sandbox | None = None) -> Sandbox:
        blueprint = parent.blueprint if parent else self._cold_blueprints.get(name, self._ready().blueprint)
        sandbox = Sandbox(name, blueprint, self.site.folder)
        if self._sandboxes.setdefault(name, sandbox) is not sandbox:
            raise DriverError(f"a sandbox is already called {name}")
        return sandbox

    def _sandbox(self, name: str) -> Sandbox:
        if (sandbox := self._sandboxes.get(name)) is None:
            raise DriverError(f"no sandbox is called {name}")
        return sandbox
