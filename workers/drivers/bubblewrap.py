"""The `bubblewrap` driver."""

import os
import shutil
import subprocess
from pathlib import Path

from workers.drivers.contract import Ability, Description, DriverError, Image, Options, Site, Unavailable
from workers.drivers.reference.namespaces.messages import SHELL_ARGUMENTS, StartTool
from workers.drivers.reference.namespaces.node_driver import NodeDriver
from workers.drivers.reference.namespaces.sandbox import Sandbox
from workers.host.linux import SANDBOX_CAPABILITIES
from workers.host.requirements import require_program
from workers.host.shell import GONE
from workers.images.library import Library
from workers.images.root_folders import RootFolders

BWRAP = "bwrap"
_CONTAINED = (
    *("--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try", "--cap-drop", "ALL"),
    *(word for each in SANDBOX_CAPABILITIES for word in ("--cap-add", f"CAP_{each}")),
)


class _Sandbox(Sandbox):
    def living_pid(self) -> int:
        """bwrap itself stays in the host's root folder, and its child is in the sandbox's."""
        bwrap = super().living_pid()
        if not (child := Path(f"/proc/{bwrap}/task/{bwrap}/children").read_text()):
            raise DriverError(GONE)
        return int(child)


class BubblewrapDriver(NodeDriver[Options]):
    """Sandboxes in bubblewrap, on an unpacked copy of the image."""

    fetches_in_prepare = True

    def __init__(self, options: Options, site: Site) -> None:
        super().__init__(options, site)
        self._roots = RootFolders(site.folder / "roots", Library(site.library))
        self._program = self._root = ""
        self._of_image: list[str] = []
        self._has_network = False

    def check(self) -> None:
        super().check()
        require_program(BWRAP, "bubblewrap")
        if "--tmp-overlay" not in _ask("--help"):
            raise Unavailable(
                f"{_ask('--version')} cannot mount an overlay", "install bubblewrap 0.11 or later"
            )

    def prepare(self, image: Image) -> None:
        self._program, self._root = shutil.which(BWRAP) or BWRAP, str(self._roots.unpacked(image))
        self._of_image = [
            *("--proc", "/proc", "--dev", "/dev", "--perms", "1777", "--dir", "/tmp"),
            *("--dir", image.workdir, "--chdir", image.workdir),
            *(word for name, value in image.variables.items() for word in ("--setenv", name, value)),
        ]
        if not self._node:
            self._start_node(self._find_settings())

    def describe(self) -> Description:
        return self._describe(_ask("--version"))

    def why_not(self, ability: Ability) -> str | None:
        if ability in (Ability.DROP_CACHE, Ability.COLD_COPY):
            return "bubblewrap does not fetch images, so envtax unpacks the image before any start"
        return super().why_not(ability)

    def set_network(self, wanted: bool) -> None:
        self._has_network = wanted

    def close(self) -> None:
        super().close()
        self._roots.remove_unused()

    def _obtain(self, name: str) -> Sandbox:
        # Root stays outside a user namespace, in which the image's other owners would not exist.
        user = ["--unshare-user", "--uid", "0", "--gid", "0"] if os.geteuid() else []
        network = ["--ro-bind-try", *["/etc/resolv.conf"] * 2] if self._has_network else ["--unshare-net"]
        layer = self._writes.folder.absolute() / name
        on_disk = ["--overlay", f"{layer}/upper", f"{layer}/work"]
        command = (
            *(self._program, *user, *_CONTAINED, "--overlay-src", self._root),
            *(*(on_disk if self._writes_on_disk else ["--tmp-overlay"]), "/", *self._of_image, *network),
            *("--argv0", SHELL_ARGUMENTS[0], "/bin/sh", *SHELL_ARGUMENTS[1:], name),
        )
        start = StartTool(name, self._size(), command)
        return _Sandbox(self._channel, start, self._limits.group(name), self._writes)


def _ask(flag: str) -> str:
    return subprocess.run([BWRAP, flag], capture_output=True, text=True).stdout.strip()
