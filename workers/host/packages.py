"""How to install a package. Callers use Debian's name for it, and other distributions get the project's."""

import platform

_PROJECTS = {
    "busybox-static": "a statically linked BusyBox",
    "docker.io": "Docker Engine",
    "fuse3": "libfuse 3",
    "qemu-system-x86": "QEMU's qemu-system-x86_64",
    "runsc": "gVisor's runsc",
}


def distribution_family() -> str:
    """The nearer of Ubuntu and Debian, such as "ubuntu" for Mint. Blank if it is related to neither."""
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        return ""
    relatives = [release["ID"], *release.get("ID_LIKE", "").split()]
    return next((name for name in relatives if name in ("debian", "ubuntu")), "")


def install_remedy(*packages: str) -> str:
    """A command where the distribution has them all, and otherwise a sentence."""
    family = distribution_family()
    if family == "debian" or (family == "ubuntu" and "runsc" not in packages):  # Ubuntu 22.04 lacks it
        return f"sudo apt-get install {' '.join(packages)}"
    return f"install {', '.join(_PROJECTS.get(package, package) for package in packages)}"
