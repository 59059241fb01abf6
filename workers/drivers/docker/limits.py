"""A sandbox's size, as an engine takes it."""

from typing import Any

from workers.drivers.contract import Site

CPU_PERIOD_US = 100_000
"""The kernel's default."""


def enforceable_limits(info: dict[str, Any], site: Site) -> dict[str, int]:
    """Those that the engine with this `info` can enforce. One without root often has none."""
    memory = site.memory_mb * 1024 * 1024
    limits: dict[str, int] = {}
    if info.get("CpuCfsQuota"):
        limits |= {"CpuPeriod": CPU_PERIOD_US, "CpuQuota": round(site.cpus * CPU_PERIOD_US)}
    if info.get("MemoryLimit"):
        limits["Memory"] = memory
        if info.get("SwapLimit"):
            limits["MemorySwap"] = memory
    return limits
