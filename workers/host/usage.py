"""What a sandbox or a backend has cost this host, as the kernel counts it."""

import subprocess
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True, slots=True)
class Usage:
    """None is "not known"."""

    peak_memory_bytes: int | None = None
    """With the kernel's share, such as page tables."""
    cpu_seconds: float | None = None
    bytes_written: int | None = None
    """To the host's disks, whether or not they have been flushed."""


def bytes_written_by(pids: Collection[int]) -> int | None:
    """With those of the children that they have waited for, which the kernel adds to a parent's count."""
    total = 0
    for pid in pids:
        try:
            total += psutil.Process(pid).io_counters().write_bytes
        except psutil.NoSuchProcess:
            continue
        except psutil.AccessDenied:
            return None
    return total if pids else None


def folder_bytes(folder: Path) -> int | None:
    """None if a part of it cannot be read."""
    if not folder.exists():
        return 0
    done = subprocess.run(["du", "-skx", "--", f"{folder}/"], stdin=subprocess.DEVNULL, capture_output=True)
    return None if done.returncode else 1024 * int(done.stdout.split()[0])
