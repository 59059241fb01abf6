"""What the engine is told when it creates a sandbox's container."""

from typing import Any

from workers.drivers.contract import Site
from workers.drivers.docker.options import DockerOptions

LABEL = "envtax.prefix"
CPU_PERIOD_US = 100_000  # the kernel's default


def container_config(
    reference: str, network: str, options: DockerOptions, site: Site, engine_info: dict[str, Any]
) -> dict[str, Any]:
    config: dict[str, Any] = {
        "Image": reference,
        "Entrypoint": ["sh"],  # it waits on its input for ever, and needs no `sleep` in the image
        "OpenStdin": True,
        "StopTimeout": 0,
        "Labels": {LABEL: site.prefix},
        "HostConfig": {
            "NetworkMode": network,
            "Runtime": options.runtime,
            **enforceable_limits(engine_info, site),
        },
    }
    if options.image:
        config["Healthcheck"] = {"Test": ["NONE"]}
    if options.resident_shell:  # or the engine would log every command's output
        config["HostConfig"]["LogConfig"] = {"Type": "none"}
    return config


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
