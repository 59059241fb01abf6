"""What `doctor` tells the owners of hosts that are unlike this one."""

import os
import platform
import re
import shutil
from pathlib import Path

import pytest

from workers.drivers.contract import Site, Unavailable
from workers.drivers.registry import driver_class
from workers.host import requirements
from workers.host.engines import client
from workers.host.packages import install_remedy

ROOT = Path(__file__).parents[2]


def problem_of(name, folder):
    kind = driver_class(name)
    try:
        kind(kind.options_type(), Site(folder, folder, "envtax-test-")).check()
    except Unavailable as problem:
        return problem
    return None


@pytest.fixture
def distribution(monkeypatch):
    def pretend(name, like=""):
        monkeypatch.setattr(platform, "freedesktop_os_release", lambda: {"ID": name, "ID_LIKE": like})

    return pretend


@pytest.fixture
def kernel(monkeypatch):
    real = os.uname()
    return lambda release: monkeypatch.setattr(
        os, "uname", lambda: os.uname_result((*real[:2], release, *real[3:]))
    )


@pytest.mark.parametrize(
    ("backend", "oldest", "too_old"),
    [
        ("dsec-style", "5.16", "5.15.0-130-generic"),
        ("dsec-style-pool", "5.16", "5.15.167.4-microsoft-standard-WSL2"),
        ("dsec-style", "5.16", "5.4.0"),
        ("weenv-style", "5.11", "5.10.0-33-amd64"),
        ("eager", "5.11", "4.18.0-553.el8_10.x86_64"),
    ],
)
def test_each_backend_names_the_kernel_that_it_needs(backend, oldest, too_old, kernel, tmp_path):
    kernel(too_old)
    assert problem_of(backend, tmp_path).reason == f"it needs Linux {oldest} or later, and this is {too_old}"
    for release in (f"{oldest}.0", "6.1.0"):
        kernel(release)
        assert "needs Linux" not in str(problem_of(backend, tmp_path))


@pytest.mark.parametrize(
    ("name", "like", "remedy"),
    [
        ("debian", "", "sudo apt-get install qemu-system-x86"),
        ("linuxmint", "ubuntu debian", "sudo apt-get install qemu-system-x86"),
        ("fedora", "", "install QEMU's qemu-system-x86_64"),
        ("rocky", "rhel centos fedora", "install QEMU's qemu-system-x86_64"),
    ],
)
def test_only_debian_and_its_relatives_are_told_to_use_apt(
    name, like, remedy, distribution, monkeypatch, tmp_path
):
    distribution(name, like)
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert problem_of("agentenv-style", tmp_path).remedy == remedy


def test_no_command_names_a_package_that_some_releases_lack(distribution):
    distribution("ubuntu", "debian")
    assert install_remedy("jq", "runsc") == "install jq, gVisor's runsc"


def test_a_system_that_does_not_name_itself_gets_a_sentence(monkeypatch, tmp_path):
    monkeypatch.setattr(platform, "freedesktop_os_release", (tmp_path / "os-release").read_text)
    assert install_remedy("docker.io") == "install Docker Engine"


def test_only_one_module_names_a_package_manager_in_a_remedy():
    sources = [
        path for top in ("dashboard", "measurements", "workers") for path in (ROOT / top).rglob("*.py")
    ]
    naming = [path for path in sources if re.search(r"(apt|apt-get|dnf|yum) install", path.read_text())]
    assert naming == [ROOT / "workers/host/packages.py"]


@pytest.mark.parametrize(
    ("dockerd", "remedy"),
    [(None, "install Docker Engine"), ("dockerd", "sudo systemctl start docker")],
)
def test_an_engine_that_is_installed_is_not_to_be_installed_again(dockerd, remedy, distribution, monkeypatch):
    distribution("fedora")
    monkeypatch.setattr(shutil, "which", lambda _: dockerd)
    assert client._unreachable("", FileNotFoundError()).remedy == f"{remedy}, or set DOCKER_HOST"


def test_an_erofs_utils_that_cannot_keep_data_apart_is_refused(tmp_path, monkeypatch):
    requirements.require_mkfs_erofs()
    (tmp_path / "mkfs.erofs").write_text("#!/bin/sh\necho 'usage: [options] FILE DIRECTORY' >&2; exit 1")
    (tmp_path / "mkfs.erofs").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Unavailable, match="no --blobdev"):
        requirements.require_mkfs_erofs()


@pytest.mark.parametrize(("aliases", "worth_loading"), [(None, True), ("alias fs-other other\n", False)])
def test_a_module_that_is_not_installed_is_not_to_be_loaded(aliases, worth_loading, tmp_path, monkeypatch):
    monkeypatch.setattr(requirements, "MODULES_FOLDER", tmp_path)
    if aliases:
        (tmp_path / os.uname().release).mkdir()
        (tmp_path / os.uname().release / "modules.alias").write_text(aliases)
        requirements.require_file_system("other")
    with pytest.raises(Unavailable) as problem:
        requirements.require_file_system("absent")
    assert ("modprobe absent" in problem.value.remedy) == worth_loading


def test_root_is_not_told_to_become_root(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    monkeypatch.setattr(os, "access", lambda *_: False)
    with pytest.raises(Unavailable) as problem:
        requirements.require_fuse()
    assert "container" in problem.value.remedy
