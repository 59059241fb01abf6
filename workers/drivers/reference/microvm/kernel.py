"""The guest's kernel: Debian's cloud kernel, unpacked into the user's cache and never installed.

`python -m workers.drivers.reference.microvm.kernel` fetches it, and does nothing if it is there.
"""

import lzma
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from workers.drivers.contract import DriverError, Unavailable

META_PACKAGE = "linux-image-cloud-amd64"
FETCH_COMMAND = f"{shlex.quote(sys.executable)} -m workers.drivers.reference.microvm.kernel"

# EROFS asks the crypto API for crc32c by alias, so no `depends` line names that module.
MODULES = ("virtio_mmio", "virtio_blk", "virtio_console", "crc32c_generic", "erofs", "overlay")


@dataclass(frozen=True, slots=True)
class GuestKernel:
    folder: Path

    @property
    def image(self) -> Path:
        return self.folder / "vmlinuz"

    @property
    def release(self) -> str:
        return (self.folder / "release").read_text()

    @property
    def modules(self) -> list[Path]:
        """In the order in which they load."""
        return sorted(self.folder.glob("*.ko"))


def kernel_folder() -> Path:
    return user_cache_path("envtax") / "guest-kernel"


def find_kernel() -> GuestKernel:
    kernel = GuestKernel(kernel_folder())
    if not kernel.image.is_file():
        raise Unavailable("the guest kernel has not been fetched", FETCH_COMMAND)
    return kernel


def fetch_kernel() -> GuestKernel:
    kernel = GuestKernel(kernel_folder())
    cache = kernel.folder.parent
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(cache / "guest-kernel.lock"):
        if not kernel.image.is_file():
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                kept = Path(scratch, "kept")
                keep_kernel(_download(Path(scratch)), kept)
                shutil.rmtree(kernel.folder, ignore_errors=True)
                kept.rename(kernel.folder)
    return kernel


def keep_kernel(package: Path, folder: Path) -> None:
    """Copy the kernel, and the modules that the guest needs, out of an unpacked package."""
    [image] = package.glob("boot/vmlinuz-*")
    [built_in_list] = package.glob("**/modules.builtin")
    built_in = {_module_name(line) for line in built_in_list.read_text().split()}
    files = {_module_name(path.name): path for path in built_in_list.parent.rglob("*.ko*")}
    ordered: dict[str, bytes] = {}

    def add(name: str) -> None:
        if name in ordered or name in built_in:
            return
        if name not in files:
            raise DriverError(f"the kernel package has no module {name}")
        content = files[name].read_bytes()
        if files[name].suffix == ".xz":
            content = lzma.decompress(content)
        for names in re.findall(rb"\0depends=([\w,-]+)\0", content):
            for dependency in names.decode().split(","):
                add(_module_name(dependency))
        ordered[name] = content

    for name in MODULES:
        add(name)
    folder.mkdir()
    for position, (name, content) in enumerate(ordered.items()):
        (folder / f"{position:02}-{name}.ko").write_bytes(content)
    (folder / "release").write_text(image.name.removeprefix("vmlinuz-"))
    shutil.copyfile(image, GuestKernel(folder).image)


def _module_name(path: str) -> str:
    return Path(path).name.partition(".")[0].replace("-", "_")


def _download(scratch: Path) -> Path:
    if not shutil.which("apt-get"):
        raise DriverError("it comes from Debian's packages, and this host has no apt-get")
    package = re.search(r"Depends: (linux-image-\S+)", _run(scratch, "apt-cache", "depends", META_PACKAGE))
    if package is None:
        raise DriverError(f"apt knows no {META_PACKAGE}")
    _run(scratch, "apt-get", "download", package[1])
    [archive] = scratch.glob("*.deb")
    _run(scratch, "dpkg-deb", "--extract", archive.name, "package")
    return scratch / "package"


def _run(folder: Path, *command: str) -> str:
    done = subprocess.run(["env", "LC_ALL=C", *command], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        said = done.stderr.strip().rpartition("\n")[2]
        raise DriverError(f"`{' '.join(command)}` failed ({said}); on Debian, run apt-get update first")
    return done.stdout


if __name__ == "__main__":
    try:
        print(fetch_kernel().folder)
    except (DriverError, OSError) as error:
        sys.exit(f"cannot fetch the guest kernel: {error}")
