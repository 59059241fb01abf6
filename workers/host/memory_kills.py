"""Asks a sandbox how many of its processes the kernel has killed for memory."""

from collections.abc import Callable

from workers.host.exec_result import ExecResult

OF_ITS_KERNEL = ("/proc/vmstat",)
"""Only for a virtual machine. In a container it counts the whole host's."""
OF_ITS_CGROUP = ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control")
"""A container's, on cgroup v2 and on v1."""


def ask_memory_kills(run: Callable[[str], ExecResult], files: tuple[str, ...]) -> int | None:
    """None if none of the files has the counter. It needs no program in the image but the shell."""
    show = 'while read -r key count; do case $key in oom_kill) echo "oom_kill $count";; esac; done'
    output = run("; ".join(f"({show} <{file}) 2>/dev/null" for file in files)).output
    # A background process may have printed meanwhile.
    counts = (line.rpartition(b"oom_kill ") for line in output.splitlines())
    return next((int(count) for _, found, count in counts if found and count.isdigit()), None)
