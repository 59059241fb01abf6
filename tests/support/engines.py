"""Private container engines, each started once and only if a test asks for it."""

import os
import shutil
from contextlib import contextmanager

import pytest

from tests.support.harbor import private_harbor
from workers.drivers.contract import Unavailable
from workers.drivers.kubernetes.options import ROLE
from workers.host.engines.cluster import private_kubernetes
from workers.host.engines.private import SOCKET, claim, kept, private_docker
from workers.host.requirements import require_program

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
def private_podman(folder):
    """Yields the address of Podman's Docker-compatible service."""
    folder = claim(folder, "podman", "podman")
    require_program("runc", "runc")
    (folder / "containers.conf").write_text(_PODMAN_SETTINGS)
    command = (
        *("env", f"CONTAINERS_CONF={folder / 'containers.conf'}"),
        *("podman", f"--root={folder / 'data'}", "--runroot=/run/storage", "--storage-driver=overlay"),
        *("system", "service", "--time=0", f"unix://{SOCKET}"),
    )
    with kept(folder, *command) as address:
        yield address


def _serve(private_engine, folder):
    try:
        with private_engine(folder) as address:
            yield address
    except Unavailable as problem:
        if os.geteuid() == 0:
            raise
        pytest.skip(problem.reason)
    finally:
        shutil.rmtree(folder)


@pytest.fixture(scope="session")
def docker_host(tmp_path_factory):
    yield from _serve(private_docker, tmp_path_factory.mktemp("docker"))


@pytest.fixture
def vfs_docker_host(tmp_path_factory, monkeypatch):
    """Its storage driver unpacks each layer onto a copy of those below."""
    monkeypatch.setenv("DOCKER_DRIVER", "vfs")
    yield from _serve(private_docker, tmp_path_factory.mktemp("docker-vfs"))


@pytest.fixture(scope="session")
def podman_host(tmp_path_factory):
    yield from _serve(private_podman, tmp_path_factory.mktemp("podman"))


# An idle cluster still uses the CPU, so it does not last for the whole session.
@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    yield from _serve(lambda folder: private_kubernetes(folder, ROLE), tmp_path_factory.mktemp("cluster"))


@pytest.fixture(scope="session")
def harbor(tmp_path_factory):
    yield from _serve(private_harbor, tmp_path_factory.mktemp("harbor"))
