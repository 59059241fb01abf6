"""What the reference backends need of a host. Each check raises `Unavailable` with a remedy."""

import ctypes.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from workers.host.errors import Unavailable

OLDEST_KERNEL = (5, 11)  # the first that mounts overlayfs in a user namespace
AS_ROOT = "run envtax as root: sudo scripts/run"
_TRY_NAMESPACES = (
    "from workers.host import linux; linux.enter_private_mounts({}); linux.mount('tmpfs', '/dev', 'tmpfs')"
)


def require_linux() -> None:
    if sys.platform != "linux":
        raise Unavailable("it needs Linux namespaces", "run envtax on a Linux host or in a Linux VM")
    release = os.uname().release
    if tuple(int(number) for number in re.findall(r"\d+", release)[:2]) < OLDEST_KERNEL:
        raise Unavailable(f"it needs Linux 5.11 or later, and this is {release}", "boot a newer kernel")


def require_program(name: str, package: str) -> None:
    if shutil.which(name) is None:
        raise Unavailable(f"{name} is not installed", f"sudo apt-get install {package}")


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
        raise Unavailable(
            "this host does not let root make namespaces and mounts",
            "run envtax outside a container, or in a privileged one",
        )
    raise Unavailable("this host does not let ordinary users mount in a user namespace", AS_ROOT)


def require_fuse() -> None:
    require_linux()
    if not Path("/dev/fuse").exists():
        raise Unavailable("this host has no FUSE device", "sudo modprobe fuse")
    if not os.access("/dev/fuse", os.R_OK | os.W_OK):
        raise Unavailable("this user may not open /dev/fuse", AS_ROOT)
    if ctypes.util.find_library("fuse3") is None:
        raise Unavailable("libfuse3 is not installed", "sudo apt-get install fuse3")


def require_file_system(kind: str) -> None:
    """A module that is installed will do: the kernel loads it at the first mount."""
    if kind in Path("/proc/filesystems").read_text().split():
        return
    aliases = Path("/lib/modules", os.uname().release, "modules.alias")
    if not aliases.exists() or f"alias fs-{kind} " not in aliases.read_text():
        raise Unavailable(f"this kernel has no {kind} file system", f"sudo modprobe {kind}")
