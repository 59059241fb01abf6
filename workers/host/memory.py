"""How much memory this process and its children may use: the host's, or less in a container."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import psutil

from workers.host.hierarchies import groups_of, read, read_table

# For v1 and then v2: the limit, the use, and the part of that use which the kernel drops first.
_FILES = {
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
    "": ("memory.max", "memory.current", "inactive_file"),
}


class Memory(NamedTuple):
    """In bytes."""

    total: int
    available: int


def usable_memory(process: str = "/proc/self") -> Memory:
    host = psutil.virtual_memory()
    total, available = host.total, host.available
    for hierarchy, folder, limit in _limited_groups(process, host.total):
        _, use_file, droppable = _FILES[hierarchy]
        used = int(read(folder, use_file)) - read_table(folder, "memory.stat")[droppable]
        total, available = min(total, limit), min(available, max(0, limit - used))
    return Memory(total, available)


@cache
def _limited_groups(process: str, host_total: int) -> list[tuple[str, str, int]]:
    """Of the process's cgroups and those above them. Found once, since memory is watched during trials."""
    groups, limited = groups_of(process) if Path(process).exists() else {}, []
    for hierarchy in groups.keys() & _FILES:
        own = Path(groups[hierarchy])
        for folder in map(str, (own, *own.parents)):
            with suppress(FileNotFoundError):
                if (limit := read(folder, _FILES[hierarchy][0])).isdigit() and int(limit) < host_total:
                    limited.append((hierarchy, folder, int(limit)))
    return limited
