"""What the engine is told when it creates a sandbox's container."""

from typing import Any

from workers.drivers.contract import Site
from workers.drivers.docker.limits import enforceable_limits
from workers.drivers.docker.options import DockerOptions

LABEL = "envtax.prefix"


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
