"""A sandbox's life, across the QEMU processes that run it in turn."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from workers.drivers.contract import DriverError, ExecResult
from workers.drivers.reference.microvm.guest import FORGET_DISK, SET_UP_SHELL
from workers.drivers.reference.microvm.qemu import Blueprint, Qemu, Snapshot
from workers.host.memory_kills import OF_ITS_KERNEL, ask_memory_kills

DESTROYED = "the sandbox was destroyed"


class Sandbox:
    """Calls take turns, except that `destroy` ends the one in progress."""

    def __init__(self, name: str, blueprint: Blueprint, folder: Path) -> None:
        self._name, self.blueprint, self._folder = name, blueprint, folder
        self._qemu: Qemu | None = None
        self._paused: Snapshot | None = None
        self.snapshots: dict[str, Snapshot] = {}
        self.destroyed = False
        self._turn = threading.Lock()
        self._spawning = threading.Lock()

    @property
    def pid(self) -> int | None:
        qemu = self._qemu
        return qemu.pid if qemu else None

    @property
    def paused(self) -> bool:
        return self._paused is not None

    def start(self, snapshot: Snapshot | None) -> None:
        """Return once the guest answers. With no snapshot it boots."""
        with self._turn:
            self._start(snapshot)

    def run(self, command: str) -> ExecResult:
        with self._turn, self._running() as qemu:
            return qemu.shell.run(command, self.blueprint.launcher)

    def memory_kills(self) -> int | None:
        """The resident shell reads the counter itself, so that nothing is fetched from the image."""
        with self._turn:
            if self._paused:
                return None
            with self._running() as qemu:
                return ask_memory_kills(qemu.shell.run_resident, OF_ITS_KERNEL)

    def snapshot(self) -> Snapshot:
        with self._turn, self._running() as qemu:
            try:
                return qemu.stop_and_save(self._scratch())
            finally:
                qemu.go_on()

    def pause(self) -> None:
        """A paused sandbox is a snapshot on disk, and has no process."""
        with self._turn:
            if self._paused:
                return
            with self._running() as qemu:
                self._paused = qemu.stop_and_save(self._scratch())
            self._end_qemu()

    def resume(self) -> None:
        with self._turn:
            if self._paused:
                self._start(self._paused)
                self._paused = None

    def save_as_template(self, memory: IO[bytes]) -> bytes:
        """Boot, and save the guest with none of its disk cached, so that a cold copy must fetch it."""
        self.start(None)
        with self._turn, self._running() as qemu:
            if (first := qemu.shell.run(":")).exit_code:
                raise DriverError(
                    f"the image's /bin/sh does not run: {first.output.decode(errors='replace').strip()}"
                )
            if qemu.shell.run_resident(FORGET_DISK).exit_code:
                raise DriverError("the guest could not drop its page cache")
            return qemu.stop_and_save(memory).device_state

    def destroy(self) -> None:
        with self._spawning:
            self.destroyed = True
            if self._qemu:
                self._qemu.kill()
        with self._turn:
            self._paused = None
            self._end_qemu()

    def _start(self, snapshot: Snapshot | None) -> None:
        with self._spawning:
            if self.destroyed:
                raise DriverError(DESTROYED)
            self._qemu = Qemu(self._name, self.blueprint, snapshot)
        try:
            with self._running() as qemu:
                if snapshot:
                    qemu.load(snapshot)
                else:
                    qemu.shell.run_resident(SET_UP_SHELL)
                qemu.wake()
        except BaseException:
            self._end_qemu()
            raise

    def _end_qemu(self) -> None:
        with self._spawning:
            qemu, self._qemu = self._qemu, None
        if qemu:
            qemu.close()

    @contextmanager
    def _running(self) -> Iterator[Qemu]:
        if self._qemu is None:
            raise DriverError("the sandbox is paused" if self._paused else "the sandbox is not running")
        try:
            yield self._qemu
        except (DriverError, OSError) as error:
            if self.destroyed:
                raise DriverError(DESTROYED) from error
            said = self._qemu.last_words()
            raise DriverError(f"{error}; its console said: {said}" if said else str(error)) from error

    def _scratch(self) -> IO[bytes]:
        return tempfile.TemporaryFile(dir=self._folder)
