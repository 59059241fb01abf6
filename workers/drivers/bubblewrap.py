"""The `bubblewrap` driver."""

import json
import os
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

from workers.drivers.contract import (
    Ability,
    Description,
    Driver,
    DriverError,
    ExecResult,
    Image,
    Options,
    Site,
    Treatment,
    Unavailable,
)
from workers.host.linux import SANDBOX_CAPABILITIES
from workers.host.requirements import require_namespaces, require_program
from workers.host.sandbox_files import copy_in, copy_out
from workers.host.shell import GONE, Shell
from workers.host.usage import folder_bytes
from workers.images.library import Library
from workers.images.root_folders import RootFolders

BWRAP = "bwrap"
END_SECONDS = 60


class _Sandbox:
    """Its shell ends when our end of its input closes. --die-with-parent would follow a mere thread."""

    def __init__(self, arguments: list[str]) -> None:
        news, theirs = os.pipe()
        with os.fdopen(news, "rb") as told:
            try:
                self._bwrap = subprocess.Popen(
                    [BWRAP, "--info-fd", str(theirs), *arguments],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    pass_fds=[theirs],
                    start_new_session=True,
                )
            finally:
                os.close(theirs)
            facts = told.read()
        assert self._bwrap.stdin and self._bwrap.stdout
        with self._bwrap.stdin as commands, self._bwrap.stdout as output:
            self.shell = Shell(output.fileno(), commands.fileno())
        self._first: psutil.Process | None = None
        # Without one it has failed, and the shell's channel holds its reason.
        with suppress(ValueError, psutil.NoSuchProcess):
            self._first = psutil.Process(json.loads(facts)["child-pid"])

    @property
    def first(self) -> psutil.Process:
        if not (self._first and self._first.is_running()):
            raise DriverError(GONE)
        return self._first

    def destroy(self) -> None:
        """A namespace's first process takes all the others with it."""
        with suppress(DriverError, psutil.NoSuchProcess):
            self.first.kill()
        self.shell.close()
        self._bwrap.wait()


class BubblewrapDriver(Driver[Options]):
    """Sandboxes in bubblewrap, on an unpacked copy of the image."""

    def __init__(self, options: Options, site: Site) -> None:
        super().__init__(options, site)
        self._roots = RootFolders(site.folder / "roots", Library(site.library))
        self._of_image: list[str] = []
        self._has_network = False
        self._sandboxes: dict[str, _Sandbox] = {}

    @property
    def uses_store(self) -> bool:
        return True

    @property
    def fetches_in_prepare(self) -> bool:
        return True

    def check(self) -> None:
        require_namespaces(user_namespace=os.geteuid() != 0)
        require_program(BWRAP, "bubblewrap")
        if "--tmp-overlay" not in _ask("--help"):
            raise Unavailable(
                f"{_ask('--version')} cannot mount an overlay", "install bubblewrap 0.11 or later"
            )

    def prepare(self, image: Image) -> None:
        self._of_image = [
            *("--overlay-src", str(self._roots.unpacked(image)), "--tmp-overlay", "/"),
            *("--proc", "/proc", "--dev", "/dev", "--perms", "1777", "--dir", "/tmp"),
            *("--dir", image.workdir, "--chdir", image.workdir, "--clearenv"),
            *(word for name, value in image.variables.items() for word in ("--setenv", name, value)),
        ]

    def describe(self) -> Description:
        return Description(
            _ask("--version"), treatments=(Treatment.RESIDENT_SHELL, Treatment.WRITES_IN_MEMORY)
        )

    def why_not(self, ability: Ability) -> str | None:
        if ability in (Ability.DROP_CACHE, Ability.COLD_COPY):
            return "bubblewrap does not fetch images, so envtax unpacks the image before any start"
        return super().why_not(ability)

    def set_network(self, wanted: bool) -> None:
        self._has_network = wanted

    def create(self, name: str) -> None:
        # Root stays outside a user namespace, in which the image's other owners would not exist.
        user = ["--unshare-user", "--uid", "0", "--gid", "0"] if os.geteuid() else []
        network = ["--ro-bind-try", *["/etc/resolv.conf"] * 2] if self._has_network else ["--unshare-net"]
        arguments = [
            *(*user, "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"),
            *(
                "--cap-drop",
                "ALL",
                *(word for each in SANDBOX_CAPABILITIES for word in ("--cap-add", f"CAP_{each}")),
            ),
            *(*self._of_image, *network, "/bin/sh", "-s", name),
        ]
        sandbox = self._sandboxes[name] = _Sandbox(arguments)
        sandbox.shell.wait_ready()

    def exec(self, name: str, command: str) -> ExecResult:
        return self._sandbox(name).shell.run(command)

    def upload(self, name: str, source: Path, target: str) -> None:
        copy_in(self._sandbox(name).first.pid, source, target)

    def download(self, name: str, source: str, target: Path) -> None:
        copy_out(self._sandbox(name).first.pid, source, target)

    def destroy(self, name: str) -> None:
        if sandbox := self._sandboxes.pop(name, None):
            return sandbox.destroy()
        processes = self._running().get(name, [])
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(processes, END_SECONDS)
        return None

    def leftovers(self) -> list[str]:
        return sorted(self._running())

    def disk_bytes(self) -> int | None:
        return folder_bytes(self.site.folder)

    def close(self) -> None:
        for name in list(self._sandboxes):
            self.destroy(name)
        self._roots.remove_unused()

    def _sandbox(self, name: str) -> _Sandbox:
        if sandbox := self._sandboxes.get(name):
            return sandbox
        raise DriverError(f"no sandbox is called {name}")

    def _running(self) -> dict[str, list[psutil.Process]]:
        """By sandbox: bwrap outside it, and its copy that is the first process inside."""
        found: dict[str, list[psutil.Process]] = {}
        for process in psutil.process_iter(["cmdline"]):
            words = process.info["cmdline"] or [""]
            if words[0] == BWRAP and words[-1].startswith(self.site.prefix):
                found.setdefault(words[-1], []).append(process)
        return found


def _ask(flag: str) -> str:
    return subprocess.run([BWRAP, flag], capture_output=True, text=True).stdout.strip()
