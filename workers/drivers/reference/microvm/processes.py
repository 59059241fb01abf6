"""Keeps QEMU processes from outliving their owner, and finds those that are alive."""

import os
import select
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from workers.host import linux
from workers.host.usage import Usage, bytes_written_by

QEMU = "qemu-system-x86_64"
_LABEL = "envtax-label-"


class ProcessGroup:
    """A process group whose leader kills it when a pipe from us closes, as it does however we die.

    A parent-death signal would fire when the starting *thread* ends. Ctrl-C does not reach the group.
    """

    def __init__(self) -> None:
        self._leader = subprocess.Popen(
            ["/bin/sh", "-c", "read line; kill -KILL 0"], stdin=subprocess.PIPE, cwd="/", process_group=0
        )

    def start(
        self, command: Sequence[str], output: int, descriptors: Sequence[int] = ()
    ) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=descriptors,
            process_group=self._leader.pid,
        )

    def close(self) -> None:
        if self._leader.returncode is None:
            self._leader.communicate(b"\n")


def labelled_qemu(name: str) -> list[str]:
    """The start of a command line by which anyone can find the sandbox."""
    return [QEMU, "-name", _LABEL + name]


def running_guests(prefix: str) -> dict[str, int]:
    """Process ids by sandbox name, whoever started them."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, ValueError):  # it has ended, or has too few arguments to be ours
            program, _, title, *_ = os.fsdecode((process / "cmdline").read_bytes()).split("\0")
            if Path(program).name == QEMU and title.startswith(_LABEL + prefix):
                found[title.removeprefix(_LABEL)] = int(process.name)
    return found


def kill_guest(name: str) -> None:
    """For one that another process started. Returns once it has ended."""
    if pid := running_guests(name).get(name):
        with suppress(ProcessLookupError), os.fdopen(linux.open_pidfd(pid), "rb") as process:
            linux.kill_by_pidfd(process.fileno())
            ending = select.poll()
            ending.register(process, select.POLLIN)
            ending.poll()


def guest_usage(pid: int) -> Usage:
    """A guest never gives memory back, so what it holds now is its peak. Shared pages are divided."""
    qemu = psutil.Process(pid)
    page_tables_kb = Path(f"/proc/{pid}/status").read_text().partition("\nVmPTE:")[2].split()[0]
    cpu = qemu.cpu_times()
    memory = qemu.memory_full_info().pss + 1024 * int(page_tables_kb)
    return Usage(memory, cpu.user + cpu.system, bytes_written_by([pid]))
