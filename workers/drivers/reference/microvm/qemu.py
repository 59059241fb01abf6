"""One QEMU process: booted, or loaded from a snapshot, and saved to one."""

import json
import os
import socket
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO, Any

from workers.drivers.contract import DriverError
from workers.drivers.reference.microvm.disk import Disk
from workers.drivers.reference.microvm.guest import AWAKE, wake_message
from workers.drivers.reference.microvm.hardware import Hardware
from workers.drivers.reference.microvm.kernel import GuestKernel
from workers.drivers.reference.microvm.memory import GuestMemory, Span
from workers.drivers.reference.microvm.processes import ProcessGroup, labelled_qemu
from workers.host.shell import Shell

LAST_WORDS = 300  # characters of the console that go into an error
Request = tuple[str, dict[str, Any]]


@dataclass(frozen=True, slots=True)
class Blueprint:
    """All that a guest is made from, but for its memory."""

    hardware: Hardware
    kernel: GuestKernel
    initramfs: bytes
    disk: Disk
    group: ProcessGroup
    launcher: str = ""


@dataclass(frozen=True, slots=True)
class Snapshot:
    """Its files close with the last reference to them, and those without a name are then gone."""

    device_state: bytes
    shared: IO[bytes] | None
    """The memory that every copy maps copy-on-write. A guest that booted has none."""
    written: IO[bytes] | None = None
    spans: Sequence[Span] = ()
    """Where `written` replaces `shared`."""


class Qemu:
    """Making one starts the process and does not block. Only `kill` may overlap another call."""

    def __init__(self, name: str, blueprint: Blueprint, snapshot: Snapshot | None) -> None:
        self._size = blueprint.hardware.memory_mb << 20
        self._shared = snapshot.shared if snapshot else None
        descriptors = list(blueprint.disk.descriptors)

        def lend(file: IO[bytes] | socket.socket) -> int:
            descriptors.append(file.fileno())
            return file.fileno()

        def connect() -> tuple[socket.socket, int]:
            ours, theirs = socket.socketpair()
            return kept.enter_context(ours), lend(lent.enter_context(theirs))

        with ExitStack() as kept, ExitStack() as lent:
            self._console = kept.enter_context(tempfile.TemporaryFile())
            self._saved = kept.enter_context(tempfile.TemporaryFile(buffering=0))
            lend(self._saved)
            self._monitor, monitor = connect()
            self._replies = kept.enter_context(self._monitor.makefile("rb"))
            self._waker, waker_port = connect()
            channel, shell_port = connect()
            self.shell = Shell(channel.fileno(), channel.fileno())
            kept.callback(self.shell.close)
            self._monitor.sendall(_encode(("qmp_capabilities", {})))
            self._unanswered = 1

            command = [*labelled_qemu(name), *blueprint.hardware.arguments()]
            command += devices(blueprint.disk.path, monitor, shell_port, waker_port)
            command += _memory(self._size, lend(self._shared) if self._shared else None)
            if snapshot:
                self._incoming, incoming = connect()
                command += ["-incoming", f"fd:{incoming}"]
            else:
                initramfs = lent.enter_context(tempfile.TemporaryFile(buffering=0))
                initramfs.write(blueprint.initramfs)
                command += [
                    "-kernel",
                    str(blueprint.kernel.image),
                    "-initrd",
                    f"/proc/self/fd/{lend(initramfs)}",
                ]
                command += ["-append", blueprint.hardware.kernel_options()]
            self._process = blueprint.group.start(command, self._console.fileno(), descriptors)
            self._kept = kept.pop_all()

    @property
    def pid(self) -> int:
        return self._process.pid

    def load(self, snapshot: Snapshot) -> None:
        """Finish what starting from `snapshot` began, and let the guest run."""
        if snapshot.written:
            self._memory().load(snapshot.written.fileno(), snapshot.spans)
        self._incoming.sendall(snapshot.device_state)

    def wake(self) -> None:
        """Return once the guest runs, with the host's time and random state of its own."""
        self._waker.sendall(wake_message())
        if self._waker.recv(len(AWAKE)) != AWAKE:
            raise DriverError("the guest did not start")

    def stop_and_save(self, written: IO[bytes]) -> Snapshot:
        # This command needs no Xen, and is the only one that saves devices without private memory.
        save = (
            "xen-save-devices-state",
            {"filename": f"/proc/self/fd/{self._saved.fileno()}", "live": False},
        )
        self._ask(("stop", {}), save)
        self._saved.seek(0)
        return Snapshot(
            self._saved.read(), self._shared, written, self._memory().save_written(written.fileno())
        )

    def go_on(self) -> None:
        self._ask(("cont", {}))

    def last_words(self) -> str:
        """A quiet boot prints only faults, and the first is the cause."""
        return " ".join(os.pread(self._console.fileno(), LAST_WORDS, 0).decode(errors="replace").split())

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._kept.close()

    def _memory(self) -> GuestMemory:
        said = self._ask(("human-monitor-command", {"command-line": "gpa2hva 0"}))
        return GuestMemory(self.pid, int(said.split()[-1], 16), self._size)

    def _ask(self, *requests: Request) -> Any:
        """Send QMP commands together, and return what the last one returned."""
        self._monitor.sendall(_encode(*requests))
        self._unanswered += len(requests)
        while line := self._replies.readline():
            reply = json.loads(line)
            if "error" in reply or "return" in reply:
                self._unanswered -= 1
                if "error" in reply:
                    raise DriverError(f"QEMU refused: {reply['error']['desc']}")
                if not self._unanswered:
                    return reply["return"]
        raise DriverError("QEMU has exited")


def _encode(*requests: Request) -> bytes:
    return "".join(json.dumps({"execute": name, "arguments": given}) for name, given in requests).encode()


def devices(disk: str, monitor: int, shell: int, waker: int) -> list[str]:
    return [
        *("-chardev", f"socket,id=monitor,fd={monitor}", "-mon", "monitor,mode=control"),
        *("-blockdev", f"vmdk,node-name=disk,read-only=on,file.driver=file,file.filename={disk}"),
        *("-device", "virtio-blk-device,drive=disk", "-device", "virtio-serial-device,max_ports=3"),
        *("-chardev", f"socket,id=shell,fd={shell}", "-device", "virtserialport,chardev=shell,nr=1"),
        *("-chardev", f"socket,id=waker,fd={waker}", "-device", "virtserialport,chardev=waker,nr=2"),
        # Saved devices come without these two sections of a migration.
        *("-global", "migration.send-configuration=off", "-machine", "suppress-vmdesc=on"),
    ]


def _memory(size: int, shared: int | None) -> list[str]:
    backend = "ram" if shared is None else f"file,share=off,mem-path=/proc/self/fd/{shared}"
    return ["-object", f"memory-backend-{backend},id=ram,size={size}", "-machine", "memory-backend=ram"]
