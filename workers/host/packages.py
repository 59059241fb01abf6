"""How to install a package on this host's distribution. Callers use Debian's name for it."""

import platform
from typing import NamedTuple


class _Family(NamedTuple):
    install: str
    names: dict[str, str]
    """Those that differ from Debian's. A blank one is not in every release's own repositories."""


_FAMILIES = {
    "debian": _Family("apt-get install", {}),
    "ubuntu": _Family("apt-get install", {"runsc": ""}),
    "fedora": _Family(
        "dnf install",
        {
            "busybox-static": "busybox",
            "docker.io": "moby-engine",
            "fuse3": "fuse3 fuse3-libs",
            "runsc": "",
        },
    ),
    "rhel": _Family(
        "dnf install",
        {"fuse3": "fuse3 fuse3-libs"}
        | dict.fromkeys(
            ("busybox-static", "docker.io", "erofs-utils", "qemu-system-x86", "runsc", "squashfuse"), ""
        ),
    ),
    "arch": _Family("pacman -S", {"busybox-static": "busybox", "docker.io": "docker", "runsc": ""}),
    "suse": _Family(
        "zypper install",
        {
            "docker.io": "docker",
            "erofs-utils": "",
            "fuse3": "",
            "qemu-system-x86": "qemu-x86 qemu-microvm",
            "runsc": "",
            "squashfs-tools": "squashfs",
            "squashfuse": "",
        },
    ),
}
_PROJECTS = {
    "busybox-static": "a statically linked BusyBox",
    "docker.io": "Docker Engine",
    "fuse3": "libfuse 3",
    "qemu-system-x86": "QEMU's qemu-system-x86_64",
    "runsc": "gVisor's runsc",
}


def distribution_family() -> str:
    """The nearest relative that we know: "ubuntu" for Mint, "rhel" for Rocky. Blank if there is none."""
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        return ""
    relatives = [release["ID"], *release.get("ID_LIKE", "").split()]
    return next((name for name in relatives if name in _FAMILIES), "")


def install_remedy(*packages: str) -> str:
    """A command where the distribution has them all, and otherwise a sentence."""
    if family := _FAMILIES.get(distribution_family()):
        names = [family.names.get(package, package) for package in packages]
        if all(names):
            return f"sudo {family.install} {' '.join(names)}"
    return f"install {', '.join(_PROJECTS.get(package, package) for package in packages)}"
