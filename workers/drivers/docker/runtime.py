"""Makes sure that a backend's containers are in the OCI runtime that its results will name."""

from dataclasses import dataclass

import docker

from measurements.recorded.isolation import GVISOR
from workers.drivers.contract import Unavailable
from workers.drivers.docker.processes import run_in_container
from workers.host.engines.client import is_podman
from workers.host.packages import install_remedy


@dataclass(frozen=True, slots=True)
class Runtime:
    name: str
    engine_sees_writes: bool = True
    """Newer gVisor keeps them in an overlay of its own, so that a commit would hold none."""


def require_runtime(engine: docker.APIClient, runtime: str) -> None:
    info = engine.info()
    if is_podman(engine):  # it lists runtimes that are not installed, and ignores the one that is asked for
        if runtime != info["DefaultRuntime"]:
            raise Unavailable(
                f"Podman's service runs every container in {info['DefaultRuntime']}, not {runtime}",
                f"start it as: podman --runtime {runtime} system service",
            )
    elif runtime not in info["Runtimes"]:
        raise Unavailable(
            f"the engine has no runtime called {runtime!r}, only {', '.join(sorted(info['Runtimes']))}",
            f"install the runtime (for gVisor: {install_remedy('runsc')}) and restart the engine",
        )


def examine_runtime(engine: docker.APIClient, runtime: str, container: str) -> Runtime:
    """Looks inside a container that is made for the purpose."""
    seen = run_in_container(engine, container, "read kernel < /proc/version; echo $kernel; echo > written")
    in_gvisor = bool(GVISOR.search(seen.output.decode(errors="replace")))
    if GVISOR.search(runtime) and not in_gvisor:
        raise Unavailable(
            f"the engine was asked for {runtime}, but its sandbox is not in gVisor",
            "point that runtime at gVisor's runsc in the engine's settings",
        )
    return Runtime(
        name=f"{runtime} (gVisor)" if in_gvisor else runtime,
        engine_sees_writes=any(
            change["Path"].endswith("/written") for change in engine.diff(container) or []
        ),
    )
