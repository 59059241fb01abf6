"""Private Docker and Podman engines, which share nothing with the machine's own and leave nothing behind."""

import hashlib
import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import psutil

from workers.host.engines.own_network import Ports
from workers.host.errors import Unavailable
from workers.host.helper_process import HelperProcess
from workers.host.requirements import AS_ROOT, require_program

SOCKET = "/run/engine.sock"
"""As the engine sees it: its /run is a folder of its own."""

START_SECONDS = 300  # a cluster, on a busy host


@contextmanager
def private_docker(folder: Path, own_network: Ports | None = None) -> Iterator[str]:
    """Yields the engine's address, as for DOCKER_HOST. Its images stay in `folder`.

    With `own_network`, the bridges that a client makes are not the host's.
    """
    folder = claim(folder, "dockerd", "docker.io")
    runsc = shutil.which("runsc")
    settings = {
        "hosts": [f"unix://{SOCKET}"],
        "group": "root",
        "data-root": str(folder / "data"),
        "exec-opts": ["native.cgroupdriver=cgroupfs"],
        "iptables": False,
        "ip6tables": False,
        "ip-forward": False,
        "ip-masq": False,
        # Told to have no bridge, dockerd deletes docker0, though it is another engine's.
        "bridge": "docker0" if "docker0" in psutil.net_if_stats() and not own_network else "none",
        "runtimes": {"runsc": {"path": runsc, "runtimeArgs": ["--network=none"]}} if runsc else {},
    }
    (folder / "daemon.json").write_text(json.dumps(settings))
    with kept(
        folder, "dockerd", f"--config-file={folder / 'daemon.json'}", own_network=own_network
    ) as address:
        yield address


def claim(folder: Path, program: str, package: str) -> Path:
    if sys.platform != "linux" or os.geteuid() != 0:
        raise Unavailable("a private engine needs root on Linux", AS_ROOT)
    require_program(program, package)
    folder.mkdir(parents=True, exist_ok=True)
    return folder.resolve()


@contextmanager
def kept(folder: Path, *command: str, own_network: Ports | None = None) -> Iterator[str]:
    if own_network:
        require_program("ip", "iproute2")
    ports = json.dumps(own_network) if own_network else ""
    # A socket's path has room for 107 bytes, so it cannot lie in a folder of the user's choosing.
    run_folder = Path("/run", f"envtax-engine-{hashlib.sha256(bytes(folder)).hexdigest()[:12]}")
    try:
        keeper = HelperProcess(
            "workers.host.engines.keeper",
            str(folder),
            str(run_folder),
            ports,
            *command,
            start_seconds=START_SECONDS,
        )
    except ChildProcessError as error:
        cause = str(error).partition(" did not start: ")[2] or "it gave no answer"
        raise Unavailable(
            f"the private engine did not start: {cause}", f"read {folder / 'engine.log'}"
        ) from None
    with closing(keeper):
        yield f"unix://{run_folder / Path(SOCKET).name}"
