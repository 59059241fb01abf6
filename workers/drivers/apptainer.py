"""The `apptainer` driver."""

import json
import os
import shlex
import shutil
import threading
from pathlib import Path
from typing import IO

from pydantic import Field, field_validator

from workers.drivers.contract import (
    OUTPUT_LIMIT,
    Description,
    Driver,
    DriverError,
    ExecResult,
    Image,
    Options,
    Site,
    Unavailable,
)
from workers.host.file_commands import last_words, read_command, require_exit_0, write_command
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
    flags: str = Field("", description="Extra flags for `apptainer instance start`, such as --cpus=1.")

    @field_validator("flags")
    @classmethod
    def _can_be_split(cls, text: str) -> str:
        shlex.split(text)
        return text


class ApptainerDriver(Driver[ApptainerOptions]):
    """Apptainer instances, on a SIF file that Apptainer pulls from the run's image."""

    options_type = ApptainerOptions

    def __init__(self, options: ApptainerOptions, site: Site) -> None:
        super().__init__(options, site)
        self._commands = LocalCommands()
        self._image = Image("")
        self._has_network = False
        self._pulling = threading.Lock()
        self._images, self._overlays = site.folder / "images", site.folder / "overlays"

    @property
    def uses_store(self) -> bool:
        return True

    def check(self) -> None:
        require_linux()
        if not shutil.which(self.options.program):
            raise Unavailable("Apptainer is not installed", "install it, or give its full path as `program`")

    def prepare(self, image: Image) -> None:
        self._image = image
        self._pull("")

    def describe(self) -> Description:
        return Description(self._require("", "--version").decode().strip().replace(" version", ""))

    def set_network(self, wanted: bool) -> None:
        self._has_network = wanted

    def create(self, name: str) -> None:
        image = self._pull(name)
        (overlay := self._overlays / name).mkdir(parents=True)
        network = () if self._has_network else _NO_NETWORK
        flags = (*_CONTAINED, *_AS_ROOT, *network, *shlex.split(self.options.flags))
        self._require(name, "instance", "start", *flags, f"--overlay={overlay}", str(image), name)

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
        delete_as_owner(self._overlays / name)

    def why_waiting(self, name: str) -> str:
        return self._commands.why_waiting(name)

    def leftovers(self) -> list[str]:
        """An overlay counts, so that it is removed even if its instance died."""
        overlays = [folder.name for folder in self._overlays.glob(f"{self.site.prefix}*")]
        return sorted({*overlays, *(self._instances() if shutil.which(self.options.program) else ())})

    def drop_cache(self) -> None:
        delete_as_owner(self._images)

    def disk_bytes(self) -> int | None:
        return folder_bytes(self.site.folder)

    def close(self) -> None:
        """The SIF files of the library's images stay for the next run."""
        self._commands.kill()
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

    def _instances(self) -> list[str]:
        listing = self._require("", "instance", "list", "--json", f"{self.site.prefix}*")
        return [each["instance"] for each in json.loads(listing[listing.find(b"{") :])["instances"]]

    def _exec(
        self, name: str, command: str, stdin: IO[bytes] | None = None, stdout: IO[bytes] | None = None
    ) -> ExecResult:
        place = (*_AS_ROOT, "--cleanenv", f"--pwd={self._image.workdir}", f"instance://{name}")
        result = self._run(name, "exec", *place, "/bin/sh", "-c", command, stdin=stdin, stdout=stdout)
        if result.exit_code == FATAL_STATUS and result.output.startswith(b"FATAL:"):
            raise DriverError(f"apptainer exec failed: {last_words(result.output)}")
        return result

    def _require(self, name: str, *arguments: str) -> bytes:
        what = " ".join(["apptainer", *arguments[: 2 if arguments[0] == "instance" else 1]])
        return require_exit_0(self._run(name, *arguments), what)

    def _run(
        self, name: str, *arguments: str, stdin: IO[bytes] | None = None, stdout: IO[bytes] | None = None
    ) -> ExecResult:
        (scratch := self.site.folder / "scratch").mkdir(parents=True, exist_ok=True)
        # Its list of instances is the backend's own, apart from the user's.
        ours = {"APPTAINER_CONFIGDIR": str(self.site.folder / "state"), "APPTAINER_TMPDIR": str(scratch)}
        argv = [self.options.program, "--silent", "--nocolor", *arguments]
        kept_bytes = LIST_BYTES if arguments[:2] == ("instance", "list") else OUTPUT_LIMIT
        return self._commands.run(name, argv, Path("/"), os.environ | ours, kept_bytes, stdin, stdout)
