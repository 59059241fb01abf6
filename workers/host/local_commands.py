"""Runs local programs for the `process` and `command` drivers."""

import os
import secrets
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue

from workers.host.errors import DriverError
from workers.host.exec_result import OUTPUT_LIMIT, ExecResult


class LocalCommands:
    """Each program gets a process group of its own, filed under a sandbox's name, so that it can be ended."""

    def __init__(self) -> None:
        self._running: dict[int, str] = {}
        self._lingering: dict[int, str] = {}

    def run(
        self,
        sandbox: str,
        argv: Sequence[str],
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        kept_bytes: int = OUTPUT_LIMIT,
    ) -> ExecResult:
        """Returns when the program exits, even if children that it left still hold its output open."""
        read_end, write_end = os.pipe()
        with os.fdopen(write_end, "wb", buffering=0) as pipe:
            try:
                process = subprocess.Popen(
                    argv,
                    cwd=cwd,
                    env=env,
                    stdin=subprocess.DEVNULL,
                    stdout=pipe,
                    stderr=pipe,
                    start_new_session=True,
                )
            except OSError as error:
                os.close(read_end)
                raise DriverError(f"cannot run {argv[0]}: {error.strerror}") from None
            self._running[process.pid] = sandbox
            end_mark, output = secrets.token_bytes(16), SimpleQueue[bytes]()
            threading.Thread(
                target=_collect, args=(read_end, end_mark, kept_bytes, output), daemon=True
            ).start()
            exit_code = process.wait()
            if _signal_group(process.pid, 0):
                self._lingering[process.pid] = sandbox
            del self._running[process.pid]
            pipe.write(end_mark)
        return ExecResult(exit_code, output.get())

    def interrupt(self, sandbox: str) -> None:
        """End the programs that somebody still waits for."""
        for group, owner in self._running.copy().items():
            if owner == sandbox:
                _signal_group(group, signal.SIGKILL)
        # An empty group's number may be given to a stranger, so it must be forgotten.
        for group in self._lingering.copy():
            if not _signal_group(group, 0):
                self._lingering.pop(group, None)

    def kill(self, sandbox: str | None = None) -> None:
        """End also what they left running: for one sandbox, or for all."""
        for group, owner in (self._running | self._lingering).items():
            if sandbox in (owner, None):
                _signal_group(group, signal.SIGKILL)
                self._lingering.pop(group, None)


def _signal_group(group: int, number: int) -> bool:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
        return True
    return False


def _collect(descriptor: int, end_mark: bytes, kept_bytes: int, output: SimpleQueue[bytes]) -> None:
    with os.fdopen(descriptor, "rb", buffering=0) as pipe:
        tail = b""
        while end_mark not in tail:
            tail = tail[-kept_bytes - len(end_mark) :] + pipe.read(OUTPUT_LIMIT)
        output.put(tail.partition(end_mark)[0][-kept_bytes:])
        while pipe.read(OUTPUT_LIMIT):  # a child that was left running would die of a closed pipe
            pass
