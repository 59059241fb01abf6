"""What backends need of a host. Each check raises `Unavailable` with a remedy."""

import ctypes.util
import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from subprocess import PIPE, STDOUT
from typing import NamedTuple

from workers.host.errors import Unavailable
from workers.host.packages import distribution_family, install_remedy


class KernelVersion(NamedTuple):
    major: int
    minor: int

    def is_met_by(self, release: str) -> bool:
        return tuple(int(number) for number in re.findall(r"\d+", release)[:2]) >= self

    def __str__(self) -> str:
        return f"Linux {self.major}.{self.minor} or later"


OLDEST_KERNEL = KernelVersion(5, 11)  # the first that mounts overlayfs in a user namespace
EROFS_KERNEL = KernelVersion(5, 16)  # the first whose EROFS has `device=`, for data apart from metadata
MODULES_FOLDER = Path("/lib/modules")
AS_ROOT = "run envtax as root: sudo scripts/run"
OUTSIDE_A_CONTAINER = "run envtax outside a container, or in a privileged one"
_TRY_NAMESPACES = (
    "from workers.host import linux; linux.enter_private_mounts({}); linux.mount('tmpfs', '/dev', 'tmpfs')"
)


def require_linux(oldest: KernelVersion = OLDEST_KERNEL) -> None:
    if sys.platform != "linux":
        raise Unavailable("it needs Linux namespaces", "run envtax on a Linux host or in a Linux VM")
    if not oldest.is_met_by(release := os.uname().release):
        remedy = "boot a newer kernel"
        if distribution_family() == "ubuntu":
            remedy += ", such as Ubuntu's hardware enablement (HWE) kernel"
        raise Unavailable(f"it needs {oldest}, and this is {release}", remedy)


def require_program(name: str, package: str) -> None:
    if shutil.which(name) is None:
        raise Unavailable(f"{name} is not installed", install_remedy(package))


def require_kubernetes_extra(module: str = "kubernetes") -> None:
    if find_spec(module) is None:
        raise Unavailable("packages are missing", "pip install 'envtax[kubernetes]'")


def require_mkfs_erofs() -> None:
    require_program("mkfs.erofs", "erofs-utils")
    if b"--blobdev" not in subprocess.run(["mkfs.erofs", "--help"], stdout=PIPE, stderr=STDOUT).stdout:
        raise Unavailable("this mkfs.erofs has no --blobdev option", "install erofs-utils 1.4 or later")


def python_succeeds(code: str) -> bool:
    """Runs it in a process of its own, which can import our modules and the standard library."""
    trial = [sys.executable, "-S", "-c", code]
    return subprocess.run(trial, cwd=Path(__file__).parents[2], capture_output=True).returncode == 0


def require_namespaces(user_namespace: bool) -> None:
    """Tries for real, because a sysctl, AppArmor and a container's seccomp filter can each forbid it."""
    require_linux()
    if python_succeeds(_TRY_NAMESPACES.format(user_namespace)):
        return
    if os.geteuid() == 0:
        raise Unavailable("this host does not let root make namespaces and mounts", OUTSIDE_A_CONTAINER)
    raise Unavailable("this host does not let ordinary users mount in a user namespace", AS_ROOT)


def require_fuse() -> None:
    require_linux()
    if not Path("/dev/fuse").exists():
        raise Unavailable("this host has no FUSE device", device_remedy("fuse"))
    if not os.access("/dev/fuse", os.R_OK | os.W_OK):
        raise Unavailable(
            "this user may not open /dev/fuse", AS_ROOT if os.geteuid() else OUTSIDE_A_CONTAINER
        )
    if ctypes.util.find_library("fuse3") is None:
        raise Unavailable("libfuse3 is not installed", install_remedy("fuse3"))


def require_file_system(kind: str) -> None:
    """A module that is installed will do: the kernel loads it at the first mount."""
    if kind in Path("/proc/filesystems").read_text().split():
        return
    aliases = MODULES_FOLDER / os.uname().release / "modules.alias"
    if not aliases.exists():  # a container has no list of its host's modules
        raise Unavailable(f"this kernel has not loaded {kind}", f"on the host, run: sudo modprobe {kind}")
    if f"alias fs-{kind} " not in aliases.read_text():
        raise Unavailable(
            f"this kernel has no {kind} file system",
            f"install the package of this kernel's extra modules, or boot a kernel that has {kind}",
        )


def device_remedy(module: str) -> str:
    """Where the module is already loaded, its device is hidden from us, and loading it again does nothing."""
    return OUTSIDE_A_CONTAINER if Path("/sys/module", module).exists() else f"sudo modprobe {module}"
