"""The `apptainer` driver."""

import json
import os
import shlex
import shutil
import threading
from pathlib import Path
from typing import IO

import psutil
from pydantic import Field, field_validator

from workers.drivers._limits import Limits
from workers.drivers._sweeper import start_sweeper
from workers.drivers.contract import (
    OUTPUT_LIMIT,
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
from workers.drivers.reference.namespaces.writes import WritableLayers
from workers.host.cgroups import Group
from workers.host.file_commands import last_words, read_command, require_exit_0, write_command
from workers.host.helper_process import HelperProcess
from workers.host.hierarchies import Hierarchies
from workers.host.linux import SANDBOX_CAPABILITIES
from workers.host.local_commands import LocalCommands
from workers.host.requirements import require_linux
from workers.host.usage import folder_bytes
from workers.images.conversions import delete_as_owner
from workers.images.library import Library

# Left to itself, Apptainer shares the host's processes, network, /tmp and home folder.
_CONTAINED = ("--containall", "--no-mount=home,cwd,tmp,hostfs,bind-paths")
_NO_NETWORK = ("--net", "--network=none")
# Root would otherwise keep every capability, and cannot start at all on a host that withholds one.
_AS_ROOT = ("--no-privs", f"--add-caps={','.join(SANDBOX_CAPABILITIES)}") if os.geteuid() == 0 else ()
# Its status for a failure of its own, which a command may also exit with.
FATAL_STATUS = 255
LIST_BYTES = 16 * 1024 * 1024


class ApptainerOptions(Options):
    program: str = Field("apptainer", min_length=1, description="The `apptainer` program, or its full path.")
    flags: str = Field("", description="Extra flags for `apptainer instance start`, such as --nv.")

    @field_validator("flags")
    @classmethod
    def _can_be_split(cls, text: str) -> str:
        shlex.split(text)
        return text


class ApptainerDriver(Driver[ApptainerOptions]):
    """Apptainer instances, on a SIF file that Apptainer pulls from the run's image."""

    options_type = ApptainerOptions
    uses_store = True

    def __init__(self, options: ApptainerOptions, site: Site) -> None:
        super().__init__(options, site)
        self._commands = LocalCommands()
        self._image = Image("")
        self._has_network = False
        self._pulling = threading.Lock()
        self._images, self._state = site.folder / "images", site.folder / "state"
        self._writes = WritableLayers(site.folder / "overlays", site.prefix)
        self._limits = Limits()
        self._sweeper: HelperProcess | None = None

    def check(self) -> None:
        require_linux()
        if not shutil.which(self.options.program):
            raise Unavailable("Apptainer is not installed", "install it, or give its full path as `program`")

    def prepare(self, image: Image) -> None:
        self._image = image
        self._limits = Limits.within(Hierarchies.find().enable().without_freezer())
        self._sweeper = self._sweeper or start_sweeper(self)  # instances outlive whoever started them
        self._pull("")

    def describe(self) -> Description:
        version = self._require("", "--version").decode().strip().replace(" version", "")
        treatments = (Treatment.WRITES_IN_MEMORY,) if self._writes.are_in_memory() else ()
        return self._limits.describe(self.site, version, treatments)

    def set_network(self, wanted: bool) -> None:
        self._has_network = wanted

    def create(self, name: str) -> None:
        image = self._pull(name)
        (overlay := self._writes.folder / name).mkdir(parents=True)
        (group := self._limits.group(name)).make()
        network = () if self._has_network else _NO_NETWORK
        flags = (*_CONTAINED, *_AS_ROOT, *network, *shlex.split(self.options.flags))
        self._require(
            name, "instance", "start", *flags, f"--overlay={overlay}", str(image), name, group=group
        )
        self._bring_back(name, group)
        group.confine(self._limits.size(self.site))

    def exec(self, name: str, command: str) -> ExecResult:
        return self._exec(name, command)

    def upload(self, name: str, source: Path, target: str) -> None:
        with source.open("rb") as file:
            require_exit_0(self._exec(name, write_command(source, target), stdin=file), f"writing {target}")

    def download(self, name: str, source: str, target: Path) -> None:
        with target.open("wb") as file:
            require_exit_0(self._exec(name, read_command(source), stdout=file), f"reading {source}")

    def destroy(self, name: str) -> None:
        self._commands.interrupt(name)
        stopped = self._run(name, "instance", "stop", "--force", name)
        if stopped.exit_code and name in self._instances():
            require_exit_0(stopped, "apptainer instance stop")
        group = Group(Hierarchies.find(), name)
        group.kill()
        group.remove()
        self._writes.remove(name)

    def memory_kills(self, name: str) -> int | None:
        return self._limits.group(name).memory_kills()

    def why_waiting(self, name: str) -> str:
        return self._commands.why_waiting(name)

    def leftovers(self) -> list[str]:
        """An overlay or a cgroup counts, so that it is removed even if its instance died."""
        instances = self._instances() if shutil.which(self.options.program) else ()
        return sorted({*instances, *self._writes.names(), *Hierarchies.find().names(self.site.prefix)})

    def drop_cache(self) -> None:
        delete_as_owner(self._images)

    def disk_bytes(self) -> int | None:
        return folder_bytes(self.site.folder)

    def close(self) -> None:
        """The SIF files of the library's images stay for the next run."""
        self._commands.kill()
        sweeper, self._sweeper = self._sweeper, None
        if sweeper:
            sweeper.close()
        delete_as_owner(self.site.folder / "scratch")
        if held := set(self._images.glob("*")):
            for path in held - set(map(self._file_of, Library(self.site.library).images())):
                delete_as_owner(path)

    def _file_of(self, image: Image) -> Path:
        return self._images / f"{image.digest.partition(':')[2]}.sif"

    def _pull(self, name: str) -> Path:
        """Starts of one image share one pull."""
        with self._pulling:
            if not (file := self._file_of(self._image)).exists():
                self._images.mkdir(parents=True, exist_ok=True)
                draft, source = file.with_suffix(".draft"), f"docker://{self.site.reference(self._image)}"
                self._require(name, "pull", "--no-https", "--disable-cache", "--force", str(draft), source)
                draft.rename(file)
        return file

    def _bring_back(self, name: str, group: Group) -> None:
        """Where it can, as under systemd, Apptainer moves an instance to a cgroup of its own."""
        # `instance list` reads the same file, but would add its own time to the start's.
        for record in self._state.glob(f"instances/*/*/*/{name}/{name}.json"):
            if (first := json.loads(record.read_text())["pid"]) not in group.pids():
                group.take(first)
                for child in psutil.Process(first).children(recursive=True):
                    group.take(child.pid)
            return
        raise DriverError("Apptainer kept no record of the instance, so envtax cannot limit it")

    def _instances(self) -> list[str]:
        listing = self._require("", "instance", "list", "--json", f"{self.site.prefix}*")
        return [each["instance"] for each in json.loads(listing[listing.find(b"{") :])["instances"]]

    def _exec(self, name: str, command: str, **streams: IO[bytes]) -> ExecResult:
        place = (*_AS_ROOT, "--cleanenv", f"--pwd={self._image.workdir}", f"instance://{name}")
        group = self._limits.group(name)
        result = self._run(name, "exec", *place, "/bin/sh", "-c", command, group=group, **streams)
        if result.exit_code == FATAL_STATUS and result.output.startswith(b"FATAL:"):
            raise DriverError(f"apptainer exec failed: {last_words(result.output)}")
        return result

    def _require(self, name: str, *arguments: str, group: Group | None = None) -> bytes:
        what = " ".join(["apptainer", *arguments[: 2 if arguments[0] == "instance" else 1]])
        return require_exit_0(self._run(name, *arguments, group=group), what)

    def _run(
        self, name: str, *arguments: str, group: Group | None = None, **streams: IO[bytes]
    ) -> ExecResult:
        (scratch := self.site.folder / "scratch").mkdir(parents=True, exist_ok=True)
        # Its list of instances is the backend's own, apart from the user's.
        ours = {"APPTAINER_CONFIGDIR": str(self._state), "APPTAINER_TMPDIR": str(scratch)}
        argv = [
            *(group.entering() if group else ()),
            self.options.program,
            "--silent",
            "--nocolor",
            *arguments,
        ]
        kept_bytes = LIST_BYTES if arguments[:2] == ("instance", "list") else OUTPUT_LIMIT
        return self._commands.run(name, argv, Path("/"), os.environ | ours, kept_bytes, **streams)
