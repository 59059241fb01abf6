"""Runs local programs for the drivers that work through a command line."""

import os
import secrets
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from workers.host.errors import DriverError
from workers.host.exec_result import OUTPUT_LIMIT, ExecResult
from workers.host.file_commands import last_words


class _Output:
    """The end of what a program prints, up to a mark that we add when it has exited."""

    def __init__(self, descriptor: int, kept_bytes: int) -> None:
        self.end_mark = secrets.token_bytes(16)
        self.complete = threading.Event()
        self._tail, self._kept_bytes = b"", kept_bytes
        threading.Thread(target=self._collect, args=(descriptor,), daemon=True).start()

    @property
    def so_far(self) -> bytes:
        return self._tail.partition(self.end_mark)[0][-self._kept_bytes :]

    def _collect(self, descriptor: int) -> None:
        with os.fdopen(descriptor, "rb", buffering=0) as pipe:
            while self.end_mark not in self._tail:
                self._tail = self._tail[-self._kept_bytes - len(self.end_mark) :] + pipe.read(OUTPUT_LIMIT)
            self.complete.set()
            while pipe.read(OUTPUT_LIMIT):  # a child that was left running would die of a closed pipe
                pass


class LocalCommands:
    """Each program gets a process group of its own, filed under a sandbox's name, so that it can be ended."""

    def __init__(self) -> None:
        self._running: dict[int, str] = {}
        self._lingering: dict[int, str] = {}
        self._outputs: dict[str, _Output] = {}

    def run(
        self,
        sandbox: str,
        argv: Sequence[str],
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        kept_bytes: int = OUTPUT_LIMIT,
        stdin: IO[bytes] | None = None,
        stdout: IO[bytes] | None = None,
    ) -> ExecResult:
        """Returns when the program exits, even if children that it left still hold its output open."""
        read_end, write_end = os.pipe()
        with os.fdopen(write_end, "wb", buffering=0) as pipe:
            try:
                process = subprocess.Popen(
                    argv,
                    cwd=cwd,
                    env=env,
                    stdin=stdin or subprocess.DEVNULL,
                    stdout=stdout or pipe,
                    stderr=pipe,
                    start_new_session=True,
                )
            except OSError as error:
                os.close(read_end)
                raise DriverError(f"cannot run {argv[0]}: {error.strerror}") from None
            self._running[process.pid] = sandbox
            output = self._outputs[sandbox] = _Output(read_end, kept_bytes)
            exit_code = process.wait()
            if _signal_group(process.pid, 0):
                self._lingering[process.pid] = sandbox
            del self._running[process.pid]
            self._outputs.pop(sandbox, None)
            pipe.write(output.end_mark)
        output.complete.wait()
        return ExecResult(exit_code, output.so_far)

    def why_waiting(self, sandbox: str) -> str:
        said = last_words(output.so_far) if (output := self._outputs.get(sandbox)) else ""
        return f"its last output was: {said}" if said else ""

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
