import os
import shutil
from contextlib import suppress
from pathlib import Path

import psutil

from workers.drivers.contract import Description, Driver, ExecResult, Isolation, Options, Site, Unavailable
from workers.host.local_commands import LocalCommands
from workers.host.usage import folder_bytes


class ProcessDriver(Driver[Options]):
    """A baseline with no isolation: a sandbox is a new folder, and a command is a plain subprocess."""

    shares_host_files = True

    def __init__(self, options: Options, site: Site) -> None:
        super().__init__(options, site)
        self._commands = LocalCommands()
        self._created: set[str] = set()

    def check(self) -> None:
        if not Path("/bin/sh").exists():
            raise Unavailable("there is no /bin/sh", "run envtax on Linux or macOS")

    def describe(self) -> Description:
        return Description(isolation=Isolation.NONE)

    def create(self, name: str) -> None:
        self._created.add(name)
        (self.site.folder / name).mkdir(parents=True)

    def exec(self, name: str, command: str) -> ExecResult:
        folder = self.site.folder / name
        # Our own environment can hold the database's password.
        env = {"PATH": os.environ.get("PATH", os.defpath), "HOME": str(folder)}
        return self._commands.run(name, ["/bin/sh", "-c", command], cwd=folder, env=env)

    def destroy(self, name: str) -> None:
        folder = self.site.folder / name
        self._commands.kill(name)
        if name not in self._created:
            _kill_orphans(folder)
        with suppress(FileNotFoundError):
            shutil.rmtree(folder)
        self._created.discard(name)

    def set_network(self, wanted: bool) -> None:
        """Its commands always have the host's."""

    def upload(self, name: str, source: Path, target: str) -> None:
        shutil.copyfile(source, target)

    def download(self, name: str, source: str, target: Path) -> None:
        shutil.copyfile(source, target)

    def leftovers(self) -> list[str]:
        return [folder.name for folder in self.site.folder.glob(f"{self.site.prefix}*")]

    def disk_bytes(self) -> int | None:
        return folder_bytes(self.site.folder)

    def close(self) -> None:
        self._commands.kill()


def _kill_orphans(folder: Path) -> None:
    """The commands of a run that died are known by the home that we gave them."""
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("HOME") == str(folder):
                process.kill()
