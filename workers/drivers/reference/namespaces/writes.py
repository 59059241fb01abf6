"""The sandboxes' writable layers on disk: whether the data folder can hold them, and their removal."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from workers.host.private_folder import make_private
from workers.host.requirements import python_succeeds
from workers.images.conversions import run_as_owner

IN_MEMORY = ("tmpfs", "ramfs")
_TRY_OVERLAY = (
    "from workers.drivers.reference.namespaces.sandbox_init import try_upper_layer as run; run({!r}, {})"
)


class WritableLayers:
    """One folder for each sandbox, under its name. Making this object touches nothing."""

    def __init__(self, folder: Path | str, prefix: str) -> None:
        self.folder, self._prefix = Path(folder), prefix

    def are_in_memory(self) -> bool:
        make_private(self.folder)  # a sandbox can leave set-user-ID programs in it
        return _file_system_of(self.folder) in IN_MEMORY

    def fit_on_disk(self, user_namespace: bool) -> bool:
        """Tries for real: NFS, FUSE and a container's own overlay are among those that overlayfs refuses."""
        if self.are_in_memory():
            return False
        name = f"{self._prefix}trial"
        self.remove(name)
        try:
            return python_succeeds(_TRY_OVERLAY.format(str(self.folder.resolve() / name), user_namespace))
        finally:
            self.remove(name)

    def names(self) -> set[str]:
        return {path.name for path in self.folder.glob(f"{self._prefix}*")}

    def remove(self, name: str) -> None:
        """Call once the sandbox's processes have ended."""
        layer = self.folder / name
        with suppress(OSError):
            (layer / "work/work").chmod(0o700)  # overlayfs makes it unreadable
        try:
            shutil.rmtree(layer)
        except (OSError, RecursionError):  # a command made a folder unreadable, or a very deep tree
            if layer.exists():
                run_as_owner("rm", "-rf", "--", layer)


def _file_system_of(path: Path) -> str:
    device = path.stat().st_dev
    number = f"{os.major(device)}:{os.minor(device)}"
    mounts = map(str.split, os.fsdecode(Path("/proc/self/mountinfo").read_bytes()).splitlines())
    return next((fields[fields.index("-") + 1] for fields in mounts if fields[2] == number), "")
