"""The guest's disks, made of this machine's packages, the checkout and the tests' own Python."""

import compileall
import shutil
import subprocess
import sys
from pathlib import Path

from workers.images.debian import MERGED_FOLDERS, InstalledPackages

CHECKOUT = Path(__file__).parents[3]
PACKAGES = (
    *("base-files", "coreutils", "dash", "grep", "libc-bin", "mount", "sed", "tar", "util-linux"),
    *("libstdc++6", "python3", "tzdata"),
    *("dbus", "dbus-user-session", "libpam-modules", "libpam-systemd", "systemd"),
    *("erofs-utils", "fuse3", "squashfs-tools", "squashfuse"),
)
USERS = {"root": 0, "messagebus": 100, "user": 1000}
UNUSED_LIBRARIES = (
    r"site-packages/(.*/tests|hypothesis|kubernetes|mypyc?|pandas|pip|playwright|plotly/package_data|rattler"
    r"|schemathesis)$"
)

_PAM = """\
auth sufficient pam_rootok.so
account required pam_permit.so
session required pam_systemd.so {}
"""
# The test's commands arrive at a shell on a virtio port, outside any session.
_SHELL_UNIT = """\
[Unit]
DefaultDependencies=no
Wants=dbus.service systemd-logind.service
After=dbus.service systemd-logind.service
[Service]
OOMPolicy=continue
ExecStart=/bin/sh -c 'ldconfig -X && exec sh <>$$(echo /dev/vport?p1) >&0 2>&0'
"""
_FILES = {
    "etc/passwd": "".join(f"{name}:x:{id_}:{id_}::/home/{name}:/bin/sh\n" for name, id_ in USERS.items()),
    "etc/group": "".join(f"{name}:x:{id_}:\n" for name, id_ in USERS.items()),
    "etc/hostname": "guest\n",
    "etc/hosts": "127.0.0.1 localhost guest\n",
    "etc/machine-id": "1" * 32 + "\n",
    "etc/pam.d/runuser-l": _PAM.format("class=user"),
    "etc/pam.d/systemd-user": _PAM.format(""),
    "etc/systemd/system/shell.service": _SHELL_UNIT,
    # An emulated CPU on a busy host can outlast the usual limits.
    "etc/systemd/system/service.d/patience.conf": "[Service]\nTimeoutStartSec=infinity\nWatchdogSec=0\n",
}
# These prepare real hardware and an installed system, and would take most of the boot's time.
_UNWANTED = ("sysinit.target.wants", "system-generators", "user-generators", "user-environment-generators")


def write_root(tree):
    """Others may add to the tree before `pack_root`."""
    installed = InstalledPackages()
    for name, path in installed.files(installed.with_dependencies(PACKAGES)).items():
        if not set(_UNWANTED) & set(path.parts):
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, tree / name, follow_symlinks=False)
    for name, text in _FILES.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(text)
    for folder in MERGED_FOLDERS:
        (tree / folder).symlink_to(f"usr/{folder}")
    for folder in ("dev", "proc", "run", "sys", "tmp", "var/cache/ldconfig", "var/lib", "var/tmp"):
        (tree / folder).mkdir(parents=True)
    for folder in (
        "dashboard",
        "measurements",
        "static",
        "templates",
        "tests/support/systemd_guest",
        "workers",
    ):
        shutil.copytree(CHECKOUT / folder, tree / "opt/envtax" / folder)
    shutil.copy(CHECKOUT / "manage.py", tree / "opt/envtax")
    compileall.compile_dir(tree / "opt/envtax", quiet=1)


def pack_root(tree, disk):
    subprocess.run(["chmod", "-R", "a+rX", tree], check=True)
    subprocess.run(
        ["/sbin/mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", "-d", tree, disk, "2G"], check=True
    )


def python_folders():
    """By their place in the guest. Debian's own Python is already among the packages."""
    return {"/opt/venv": sys.prefix} | (
        {} if sys.base_prefix == "/usr" else {sys.base_prefix: sys.base_prefix}
    )


def pack_python(folder, disk):
    subprocess.run(["mkfs.erofs", "--quiet", f"--exclude-regex={UNUSED_LIBRARIES}", disk, folder], check=True)
