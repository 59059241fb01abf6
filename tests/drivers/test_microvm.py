import lzma
import os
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


def unpacked_package(folder, depends):
    """Laid out as Debian 13's is: under /usr, compressed, and with some modules built in."""
    modules = folder / "usr/lib/modules/6.12-cloud/kernel"
    modules.mkdir(parents=True)
    (modules.parent / "modules.builtin").write_text(BUILT_IN)
    for name, needs in depends.items():
        (modules / f"{name}.ko.xz").write_bytes(lzma.compress(f"{name}\0depends={needs}\0".encode()))
    (folder / "boot").mkdir()
    (folder / "boot/vmlinuz-6.12-cloud").write_bytes(b"kernel")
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


def fetch(**environment):
    command = [sys.executable, "-m", "workers.lab.microvm.kernel"]  # the released name
    root = Path(__file__).parents[2]
    return subprocess.run(command, cwd=root, env=os.environ | environment, capture_output=True, text=True)


def test_a_kernel_that_is_there_is_not_fetched_again():
    assert fetch(PATH="").stdout == f"{find_kernel().folder}\n"


def test_fetching_without_apt_fails_in_one_line(tmp_path):
    done = fetch(PATH="", XDG_CACHE_HOME=str(tmp_path))
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "no apt-get" in done.stderr


def test_a_dynamically_linked_busybox_is_refused(tmp_path, monkeypatch):
    (tmp_path / "busybox").symlink_to("/bin/sh")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Unavailable, match="statically"):
        find_busybox()


def test_a_trial_boot_tells_a_kernel_that_finishes_from_one_that_does_not():
    emulated = Hardware(cpus=1, memory_mb=256, kvm=False)
    with closing(ProcessGroup()) as group:
        assert boots(emulated, find_kernel(), group, seconds=180)
        assert not boots(emulated, find_kernel(), group, seconds=0.001)


@pytest.mark.parametrize("works", [True, False])
def test_the_kvm_trial_is_made_once(tmp_path, monkeypatch, works):
    answers = [works]
    monkeypatch.setattr(hardware, "KVM_DEVICE", Path(os.devnull))
    monkeypatch.setattr(hardware, "boots", lambda *_: answers.pop())
    assert [kvm_works(GuestKernel(tmp_path), None) for _ in range(2)] == [works, works]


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
