"""Private Docker and Podman engines, which share nothing with the machine's own and leave nothing behind."""

import hashlib
import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from workers.host.errors import Unavailable
from workers.host.helper_process import HelperProcess
from workers.host.requirements import AS_ROOT, require_program

SOCKET = "/run/engine.sock"
"""As the engine sees it: its /run is a folder of its own."""

_PODMAN_SETTINGS = """\
[containers]
default_ulimits = []  # Podman's own are above what a host in a container may grant
[engine]
runtime = "runc"  # crun refuses hybrid cgroups
cgroup_manager = "cgroupfs"
events_logger = "file"
lock_type = "file"  # shared memory would be the machine's own Podman's too
"""


@contextmanager
def private_docker(folder: Path) -> Iterator[str]:
    """Yields the engine's address, as for DOCKER_HOST. Its images stay in `folder`."""
    folder = _claim(folder, "dockerd", "docker.io")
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
        "bridge": "docker0" if _has_interface("docker0") else "none",
        "runtimes": {"runsc": {"path": runsc, "runtimeArgs": ["--network=none"]}} if runsc else {},
    }
    (folder / "daemon.json").write_text(json.dumps(settings))
    with _kept(folder, "dockerd", f"--config-file={folder / 'daemon.json'}") as address:
        yield address


@contextmanager
def private_podman(folder: Path) -> Iterator[str]:
    """Yields the address of Podman's Docker-compatible service."""
    folder = _claim(folder, "podman", "podman")
    require_program("runc", "runc")
    (folder / "containers.conf").write_text(_PODMAN_SETTINGS)
    command = (
        *("env", f"CONTAINERS_CONF={folder / 'containers.conf'}"),
        *("podman", f"--root={folder / 'data'}", "--runroot=/run/storage", "--storage-driver=overlay"),
        *("system", "service", "--time=0", f"unix://{SOCKET}"),
    )
    with _kept(folder, *command) as address:
        yield address


def _claim(folder: Path, program: str, package: str) -> Path:
    if sys.platform != "linux" or os.geteuid() != 0:
        raise Unavailable("a private engine needs root on Linux", AS_ROOT)
    require_program(program, package)
    folder.mkdir(parents=True, exist_ok=True)
    return folder.resolve()


def _has_interface(name: str) -> bool:
    return any(line.split(":")[0].strip() == name for line in Path("/proc/net/dev").read_text().splitlines())


@contextmanager
def _kept(folder: Path, *command: str) -> Iterator[str]:
    # A socket's path has room for 107 bytes, so it cannot lie in a folder of the user's choosing.
    run_folder = Path("/run", f"envtax-engine-{hashlib.sha256(bytes(folder)).hexdigest()[:12]}")
    try:
        keeper = HelperProcess("workers.host.engines.keeper", str(folder), str(run_folder), *command)
    except (ChildProcessError, TimeoutError) as error:
        cause = str(error).partition(" did not start: ")[2] or "it gave no answer"
        raise Unavailable(
            f"the private engine did not start: {cause}", f"read {folder / 'engine.log'}"
        ) from None
    with closing(keeper):
        yield f"unix://{run_folder / Path(SOCKET).name}"
