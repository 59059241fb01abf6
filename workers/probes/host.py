"""Facts about this host and about the harness on it."""

import os
import platform
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from measurements.recorded.conditions import Host, HostCpu
from workers.drivers.contract import ExecResult
from workers.probes.timing.halt import Halt
from workers.probes.timing.stopwatch import median_ms

OVERHEAD_READINGS = 500
# Five ticks of the clock by which the kernel reports each core's time.
IDLE_PAUSE_SECONDS = 0.05


def describe_host(name: str) -> Host:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"^model name\s*: (.+)$", cpuinfo.read_text(), re.M) if cpuinfo.exists() else None
    return Host(
        name=name,
        cpu=model[1] if model else platform.machine(),
        cores=len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count(),
        memory_mb=psutil.virtual_memory().total // 2**20,
        kernel=f"{platform.system()} {platform.release()}",
    )


def load() -> float:
    return round(os.getloadavg()[0], 2)


def busy_share() -> float:
    """Pause, and return the share of the host's CPU time that was in use meanwhile."""
    return round(psutil.cpu_percent(IDLE_PAUSE_SECONDS) / 100, 3)


@contextmanager
def counting_cpu(so_far: HostCpu, tell: Callable[[HostCpu], None]) -> Iterator[None]:
    """Tells the new total, however the block ends."""
    busy_before, all_before = _cpu_seconds()
    try:
        yield
    finally:
        busy, in_all = _cpu_seconds()
        tell(
            HostCpu(
                busy_seconds=so_far.busy_seconds + max(0, busy - busy_before),
                available_seconds=so_far.available_seconds + max(0, in_all - all_before),
            )
        )


def _cpu_seconds() -> tuple[float, float]:
    """In use, and in all. A guest's time is counted within `user`, and stolen time was never ours."""
    times = psutil.cpu_times()._asdict()
    busy = sum(times.get(name, 0) for name in ("user", "nice", "system", "irq", "softirq"))
    return busy, busy + times["idle"] + times.get("iowait", 0)


def harness_overhead_us() -> float:
    """The median reading of an exec that does nothing."""
    return 1000 * median_ms(lambda: ExecResult(0, b""), OVERHEAD_READINGS, Halt(), deadline_seconds=60)
