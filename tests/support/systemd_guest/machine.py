"""Boots the guest, and runs commands in it."""

import shlex
import socket
import tempfile
import threading
from contextlib import closing, contextmanager
from pathlib import Path

from tests.support.systemd_guest.disks import pack_python, pack_root, python_folders
from tests.support.systemd_guest.kernel import host_kernel
from workers.drivers.contract import DriverError
from workers.drivers.reference.microvm.guest import archive_of, find_busybox
from workers.drivers.reference.microvm.hardware import Hardware
from workers.drivers.reference.microvm.processes import QEMU, ProcessGroup
from workers.host.shell import Shell

HARDWARE = Hardware(cpus=1, memory_mb=2048, kvm=False)
PATIENCE_SECONDS = 1500  # for one command; it only keeps a broken test from hanging
PYTHON = "/opt/venv/bin/python"
_SYSTEMD_OPTIONS = "systemd.unit=shell.service systemd.log_target=console systemd.default_standard_output=tty"

# A disk is found by its serial number. On a real host, udev opens /dev/fuse to everyone.
_INIT = """#!/busybox sh
set -e
/busybox mkdir /proc /sys /merged
/busybox mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
for module in /*.ko; do insmod $module; done
disk() {{ echo /dev/$(grep -lx $1 /sys/block/vd*/serial | cut -d/ -f4); }}
mount -t ext4 $(disk 0) /merged
{mounts}
chmod 666 /dev/fuse
chmod 1777 /merged/tmp /merged/var/tmp
chown -R 0:0 /merged/home/root
chown -R 1000:1000 /merged/home/user
until [ -e /dev/vport?p1 ]; do sleep 0.1; done
mount --move /dev /merged/dev
exec switch_root /merged /usr/lib/systemd/systemd
"""


class Guest:
    def __init__(self, shell, console):
        self._shell, self._console = shell, console

    def run(self, command):
        """As root, outside any session. Returns the output of a command that must succeed."""
        deadline = threading.Timer(PATIENCE_SECONDS, self._shell.close)
        deadline.start()
        try:
            result = self._shell.run(command)
        except DriverError as error:
            raise AssertionError(f"{error}\n{self._console.read_text(errors='replace')}") from None
        finally:
            deadline.cancel()
        output = result.output.decode(errors="replace")
        assert result.exit_code == 0, output + self._console.read_text(errors="replace")
        return output

    def log_in(self, user, command):
        """In a session that PAM and logind make, as they do for ssh."""
        settings = "export PYTHONPATH=/opt/envtax ENVTAX_HOME=~/data PATH=/usr/bin:/usr/sbin LANG=C.UTF-8"
        return self.run(f"runuser --login {user} --command {shlex.quote(f'{settings}; {command}')}")


@contextmanager
def booted(tree):
    """`tree` is the root from `write_root`."""
    with tempfile.TemporaryDirectory(prefix="envtax-guest-") as scratch, closing(ProcessGroup()) as group:
        folder = Path(scratch)
        ours, theirs = socket.socketpair()
        command = _prepare(tree, folder, theirs.fileno())
        with ours, theirs, (folder / "console").open("wb") as console:
            shell = Shell(ours.fileno(), ours.fileno())
            qemu = group.start(command, console.fileno(), [theirs.fileno()])
        with qemu, closing(shell):
            try:
                yield Guest(shell, folder / "console")
            finally:
                qemu.kill()


def _prepare(tree, folder, port):
    """Writes the disks and the initramfs. Returns QEMU's command line."""
    kernel, mounts = host_kernel(), []
    pack_root(tree, folder / "0")
    for number, (place, source) in enumerate(python_folders().items(), 1):
        pack_python(source, folder / str(number))
        target = shlex.quote(f"/merged{place}")
        mounts.append(f"mkdir -p {target}; mount -t erofs -o ro $(disk {number}) {target}")
    files = {module.name: module.read_bytes() for module in kernel.modules}
    files |= {"busybox": find_busybox().read_bytes(), "init": _INIT.format(mounts="\n".join(mounts)).encode()}
    (folder / "initramfs").write_bytes(archive_of(files))

    command = [QEMU, *HARDWARE.arguments(), "-kernel", kernel.image, "-initrd", folder / "initramfs"]
    command += ["-append", f"{HARDWARE.kernel_options()} {_SYSTEMD_OPTIONS}"]
    for number in range(len(mounts) + 1):
        command += ["-drive", f"id=disk{number},file={folder}/{number},format=raw,if=none,cache=unsafe"]
        command += ["-device", f"virtio-blk-device,drive=disk{number},serial={number}"]
    command += ["-device", "virtio-serial-device", "-chardev", f"socket,id=shell,fd={port}"]
    return [*command, "-device", "virtserialport,chardev=shell"]
