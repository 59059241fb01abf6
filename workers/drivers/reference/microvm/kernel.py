"""The guest's kernel: Debian's cloud kernel, unpacked into the user's cache and never installed.

`python -m workers.drivers.reference.microvm.kernel` fetches it, and does nothing if it is there.
Given the file of Debian's package, it uses that, on any distribution.
"""

import argparse
import lzma
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from workers.drivers.contract import DriverError, Unavailable
from workers.drivers.reference.microvm.kernel_package import META_PACKAGE, apt_has_it, download, unpack
from workers.host.requirements import EROFS_KERNEL

FETCH_COMMAND = f"{shlex.quote(sys.executable)} -m workers.drivers.reference.microvm.kernel"
FROM_A_FILE = (
    f"download the package that Debian's {META_PACKAGE} depends on, then run: {FETCH_COMMAND} FILE.deb"
)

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
        remedy = f"run {FETCH_COMMAND}; if that failed, {FROM_A_FILE}" if apt_has_it() else FROM_A_FILE
        raise Unavailable("the guest kernel has not been fetched", remedy)
    if not EROFS_KERNEL.is_met_by(kernel.release):
        raise Unavailable(_too_old(kernel.release), FROM_A_FILE)
    return kernel


def fetch_kernel(
    package: Path | None = None, folder: Path | None = None, modules: Sequence[str] = MODULES
) -> GuestKernel:
    """A `package` replaces the kernel that is there."""
    kernel = GuestKernel(folder or kernel_folder())
    cache = kernel.folder.parent
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(kernel.folder.with_suffix(".lock")):
        if package or not kernel.image.is_file():
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                unpacked, kept = Path(scratch, "unpacked"), Path(scratch, "kept")
                unpack(package or download(Path(scratch)), unpacked)
                keep_kernel(unpacked, kept, modules)
                shutil.rmtree(kernel.folder, ignore_errors=True)
                kept.rename(kernel.folder)
    return kernel


def keep_kernel(package: Path, folder: Path, modules: Sequence[str] = MODULES) -> None:
    """Copy the kernel, and the modules that the guest needs, out of an unpacked package."""
    image = next(package.glob("boot/vmlinuz-*"), None)
    built_in_list = next(package.glob("**/modules.builtin"), None)
    if not (image and built_in_list):
        raise DriverError("the package does not contain a kernel with its modules")
    if not EROFS_KERNEL.is_met_by(release := image.name.removeprefix("vmlinuz-")):
        raise DriverError(_too_old(release))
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

    for name in modules:
        add(name)
    folder.mkdir()
    for position, (name, content) in enumerate(ordered.items()):
        (folder / f"{position:02}-{name}.ko").write_bytes(content)
    (folder / "release").write_text(release)
    shutil.copyfile(image, GuestKernel(folder).image)


def _module_name(path: str) -> str:
    return Path(path).name.partition(".")[0].replace("-", "_")


def _too_old(release: str) -> str:
    return f"the guest needs {EROFS_KERNEL}, and its kernel is {release}"


def main() -> None:
    parser = argparse.ArgumentParser(FETCH_COMMAND, description="Get the microVM's guest kernel.")
    parser.add_argument("package", nargs="?", type=Path, help="a .deb file of Debian's cloud kernel")
    package = parser.parse_args().package
    try:
        print(fetch_kernel(package).folder)
    except (DriverError, OSError) as error:
        advice = "" if package else f". Instead, {FROM_A_FILE}"
        sys.exit(f"cannot fetch the guest kernel: {error}{advice}")


if __name__ == "__main__":
    main()
