"""The driver's hold on one sandbox, and how to find and end those that nobody holds."""

import os
import pickle
import select
import socket
import threading
from contextlib import suppress
from pathlib import Path

import psutil

from workers.drivers.contract import DriverError
from workers.drivers.reference.namespaces.messages import SHELL_ARGUMENTS, Start, StartTool
from workers.drivers.reference.namespaces.writes import WritableLayers
from workers.host import linux
from workers.host.cgroups import PATIENCE_SECONDS, Group
from workers.host.shell import GONE, Shell
from workers.host.usage import Usage, bytes_written_by


class Sandbox:
    """Making one only asks the node for it. It is there once `shell.wait_ready` returns."""

    def __init__(
        self, node: socket.socket, start: Start | StartTool, group: Group, writes: WritableLayers
    ) -> None:
        self.name, self.group, self._writes = start.name, group, writes
        self.owner = start.ids[:2] if isinstance(start, Start) and start.ids else None
        self._commands, their_commands = socket.socketpair()
        self._pidfd: int | None = None
        self._lock = threading.Lock()
        # Output is a pipe, because `>/dev/stderr` cannot open a socket.
        output, their_output = os.pipe()
        try:
            socket.send_fds(node, [pickle.dumps(start)], [their_commands.fileno(), their_output])
            self.shell = Shell(output, self._commands.fileno())
        except OSError as error:
            self._commands.close()
            raise DriverError(f"could not ask the node for a sandbox: {error.strerror}") from error
        finally:
            their_commands.close()
            os.close(their_output)
            os.close(output)

    def memory_bytes(self) -> int | None:
        if (pid := self._pid()) is None:
            return None
        first = psutil.Process(pid)
        total = 0
        for process in [first, *first.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                total += process.memory_full_info().pss
        return total

    def usage(self) -> Usage:
        written = bytes_written_by(self.group.pids() or list(filter(None, [self._pid()])))
        return Usage(self.group.peak_memory_bytes(), self.group.cpu_seconds(), written)

    def destroy(self) -> None:
        self.shell.close()
        with self._lock:
            if (pidfd := self._first_process()) is not None:
                _kill(pidfd, self.group)
                os.close(pidfd)
                self._pidfd = None
            self._commands.close()
            self.group.remove()
            self._writes.remove(self.name)

    def living_pid(self) -> int:
        if (pid := self._pid()) is None or pid < 0:
            raise DriverError(GONE)
        return pid

    def _pid(self) -> int | None:
        with self._lock:
            if (pidfd := self._first_process()) is None:
                return None
            facts = Path(f"/proc/self/fdinfo/{pidfd}").read_text()
        return int(facts.partition("\nPid:")[2].split()[0])

    def _first_process(self) -> int | None:
        """The launcher sends the pidfd at once, and it waits in the socket until we need it."""
        if self._pidfd is None and self._commands.fileno() >= 0:
            self._commands.settimeout(PATIENCE_SECONDS)
            try:
                self._pidfd = next(iter(socket.recv_fds(self._commands, 1, 1)[1]), None)
            except ConnectionError:
                return None
            except TimeoutError:
                raise DriverError(f"the sandbox's launcher was silent for {PATIENCE_SECONDS} s") from None
        return self._pidfd


def running_shells(prefix: str) -> dict[str, int]:
    """The process id of each sandbox on this host whose name starts with `prefix`."""
    found: dict[str, int] = {}
    for pid in psutil.pids():
        if (name := _sandbox_name(pid)) and name.startswith(prefix):
            with suppress(psutil.NoSuchProcess):
                if _sandbox_name(psutil.Process(pid).ppid()) != name:  # else a fork, about to run a command
                    found[name] = pid
    return found


def destroy_unheld(name: str, group: Group) -> None:
    if pid := running_shells(name).get(name):
        with suppress(ProcessLookupError):
            pidfd = linux.open_pidfd(pid)
            try:
                if _sandbox_name(pid) == name:  # the id has not passed to another process
                    _kill(pidfd, group)
            finally:
                os.close(pidfd)
    group.let_die()
    group.remove()


def _sandbox_name(pid: int) -> str:
    with suppress(OSError):
        arguments = os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes()).split("\0")
        if tuple(arguments[:-2]) == SHELL_ARGUMENTS:
            return arguments[-2]
    return ""


def _kill(pidfd: int, group: Group) -> None:
    """A namespace's first process ends only after all the others have, and its mounts are gone."""
    with suppress(ProcessLookupError):
        linux.kill_by_pidfd(pidfd)
    group.let_die()
    ended = select.poll()
    ended.register(pidfd, select.POLLIN)
    if not ended.poll(PATIENCE_SECONDS * 1000):
        raise DriverError("the sandbox's processes did not end")
