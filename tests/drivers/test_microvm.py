import lzma
import os
import platform
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from workers.drivers.contract import DriverError, Unavailable
from workers.drivers.reference.microvm import hardware, templates
from workers.drivers.reference.microvm.guest import find_busybox
from workers.drivers.reference.microvm.hardware import Hardware, boots, kvm_works
from workers.drivers.reference.microvm.kernel import GuestKernel, find_kernel, keep_kernel
from workers.drivers.reference.microvm.processes import ProcessGroup
from workers.drivers.reference.microvm.templates import Templates

BUILT_IN = "kernel/a/virtio_console.ko\nkernel/a/virtio.ko\nkernel/crypto/crc32c_generic.ko\n"
DEPENDS = {"virtio_mmio": "", "virtio_blk": "", "erofs": "libcrc32c,net-fs", "libcrc32c": "", "net-fs": ""}


def unpacked_package(folder, depends, release="6.12-cloud"):
    """Laid out as Debian 13's is: under /usr, compressed, and with some modules built in."""
    modules = folder / f"usr/lib/modules/{release}/kernel"
    modules.mkdir(parents=True)
    (modules.parent / "modules.builtin").write_text(BUILT_IN)
    for name, needs in depends.items():
        (modules / f"{name}.ko.xz").write_bytes(lzma.compress(f"{name}\0depends={needs}\0".encode()))
    (folder / "boot").mkdir()
    (folder / f"boot/vmlinuz-{release}").write_bytes(b"kernel")
    return folder


def test_modules_are_kept_uncompressed_and_after_those_they_need(tmp_path):
    keep_kernel(unpacked_package(tmp_path, DEPENDS | {"overlay": "", "unused": ""}), tmp_path / "kept")
    kernel = GuestKernel(tmp_path / "kept")
    names = [module.read_text().partition("\0")[0] for module in kernel.modules]
    assert names == ["virtio_mmio", "virtio_blk", "libcrc32c", "net-fs", "erofs", "overlay"]
    assert kernel.release == "6.12-cloud"


def test_a_package_that_lacks_a_module_is_refused(tmp_path):
    with pytest.raises(DriverError, match="no module overlay"):
        keep_kernel(unpacked_package(tmp_path, DEPENDS), tmp_path / "kept")


def fetch(*arguments, **environment):
    command = [sys.executable, "-m", "workers.drivers.reference.microvm.kernel", *arguments]
    root = Path(__file__).parents[2]
    return subprocess.run(command, cwd=root, env=os.environ | environment, capture_output=True, text=True)


def test_a_kernel_that_is_there_is_not_fetched_again():
    assert fetch(PATH="").stdout == f"{find_kernel().folder}\n"


def test_fetching_without_apt_fails_in_one_line(tmp_path):
    done = fetch(PATH="", XDG_CACHE_HOME=str(tmp_path))
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "no apt-get" in done.stderr
    assert done.stderr.endswith("microvm.kernel FILE.deb\n")


@pytest.mark.parametrize(
    ("release", "first_step"),
    [
        ({"ID": "debian"}, "run"),
        ({"ID": "ubuntu", "ID_LIKE": "debian"}, "download"),
        ({"ID": "fedora"}, "download"),
    ],
)
def test_the_remedy_for_a_missing_kernel_does_not_need_debians_apt(
    release, first_step, tmp_path, monkeypatch
):
    monkeypatch.setattr(platform, "freedesktop_os_release", lambda: release)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(Unavailable) as problem:
        find_kernel()
    assert problem.value.remedy.startswith(first_step)
    assert problem.value.remedy.endswith("microvm.kernel FILE.deb")


def built_package(folder, release):
    tree = unpacked_package(folder / release, DEPENDS | {"overlay": ""}, release)
    (tree / "DEBIAN").mkdir()
    (tree / "DEBIAN/control").write_text("Package: kernel\nVersion: 1\nArchitecture: all\n")
    subprocess.run(["dpkg-deb", "--nocheck", "-Zxz", "--build", tree], check=True, capture_output=True)
    return folder / f"{release}.deb"


@pytest.mark.slow
def test_a_package_file_gives_the_kernel_without_apt_or_dpkg_and_a_bad_one_loses_nothing(tmp_path):
    def use(package):
        return fetch(package, PATH="", XDG_CACHE_HOME=str(tmp_path))

    for release in ("6.1-cloud", "6.12-cloud"):
        kernel = GuestKernel(Path(use(package := built_package(tmp_path, release)).stdout.strip()))
        assert (kernel.release, len(kernel.modules)) == (release, 6)
    (tmp_path / "cut.deb").write_bytes(package.read_bytes()[:-100])
    (tmp_path / "page.deb").write_text("<html>")
    causes = {
        built_package(tmp_path, "5.10-cloud"): "needs Linux 5.16 or later",
        tmp_path / "cut.deb": "cut short",
        tmp_path / "page.deb": "another kind of file",
        tmp_path / "absent.deb": "No such file",
    }
    for package, cause in causes.items():
        done = use(package)
        assert (done.returncode, done.stderr.count("\n"), cause in done.stderr) == (1, 1, True), done.stderr
    assert kernel.release == "6.12-cloud"


def test_the_meta_package_is_refused(tmp_path):
    with pytest.raises(DriverError, match="does not contain a kernel"):
        keep_kernel(tmp_path, tmp_path / "kept")


def test_a_kernel_that_was_fetched_but_is_too_old_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (folder := tmp_path / "envtax/guest-kernel").mkdir(parents=True)
    (folder / "vmlinuz").touch()
    (folder / "release").write_text("5.10.0-33-cloud-amd64")
    with pytest.raises(Unavailable, match=r"needs Linux 5\.16 or later"):
        find_kernel()


def test_a_dynamically_linked_busybox_is_refused(tmp_path, monkeypatch):
    (tmp_path / "busybox").symlink_to("/bin/sh")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Unavailable, match="statically"):
        find_busybox()


def test_a_static_busybox_is_found_beside_a_dynamic_one(tmp_path, monkeypatch):
    (tmp_path / "busybox-static").symlink_to(find_busybox())
    (tmp_path / "busybox").symlink_to("/bin/sh")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert find_busybox().name == "busybox-static"


def test_a_guest_avoids_the_one_size_that_some_firmware_cannot_boot():
    sizes = [Hardware(1, size, kvm=False).arguments()[-1] for size in (2047, 2048, 2049)]
    assert sizes == ["2047M", "2047M", "2049M"]


def test_a_trial_boot_tells_a_kernel_that_finishes_from_one_that_does_not():
    emulated = Hardware(cpus=1, memory_mb=256, kvm=False)
    with closing(ProcessGroup()) as group:
        assert boots(emulated, find_kernel(), group, seconds=180)
        assert not boots(emulated, find_kernel(), group, seconds=0.001)


@pytest.fixture
def trials(monkeypatch):
    """The outcomes of the KVM trials to come."""
    outcomes = []
    monkeypatch.setattr(hardware, "KVM_DEVICE", Path(os.devnull))
    monkeypatch.setattr(hardware, "boots", lambda *_: outcomes.pop(0))
    return outcomes


def test_only_a_kvm_trial_that_succeeds_is_remembered(tmp_path, trials):
    trials += [False, True]
    assert [kvm_works(GuestKernel(tmp_path), None) for _ in range(3)] == [False, True, True]


def test_a_failed_kvm_trial_that_an_earlier_release_stored_is_made_again(tmp_path, trials):
    boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    (tmp_path / "kvm").write_text(f"{boot}{hardware.qemu_version()}\nfails")
    trials.append(True)
    assert kvm_works(GuestKernel(tmp_path), None)


def test_only_the_most_recently_used_templates_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(templates, "KEPT", 2)
    made = []
    for image in "abacab":
        template = Templates(tmp_path).get(
            image, lambda memory, image=image: made.append(image) or image.encode()
        )
        assert template.device_state == image.encode()
    assert made == list("abcb")
    assert len(list(tmp_path.iterdir())) == 2
