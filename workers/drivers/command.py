import re
import shlex
import shutil
from difflib import get_close_matches
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationInfo, field_validator

from workers.drivers.contract import (
    OUTPUT_LIMIT,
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
    Unsupported,
)
from workers.host.file_commands import require_exit_0
from workers.host.local_commands import LocalCommands
from workers.images.library import Library
from workers.images.root_folders import RootFolders

# After a $, the last three are a shell's own variables.
_PLACEHOLDER = re.compile(r"\{(name|image|command)\}|(?<!\$)\{(rootfs|source|target)\}")
COMMANDS = ("start", "exec", "stop", "list", "ping", "prepare", "upload", "download")
_TRANSFERS = {Ability.UPLOAD: "upload", Ability.DOWNLOAD: "download"}
# A wide table of tens of thousands of sandboxes, ours and other people's.
LIST_LIMIT = 4 * 1024 * 1024


def _placeholders_in(text: str) -> set[str]:
    return {found[1] or found[2] for found in _PLACEHOLDER.finditer(text)}


class CommandOptions(Options):
    start: str = Field(description="Starts sandbox {name}, and exits 0 once it is ready.")
    exec: str = Field(description="Runs the shell text {command} in sandbox {name}, in a folder of its own.")
    stop: str = Field(description="Removes sandbox {name}.")
    list: str | None = Field(
        None, description="Prints the names of the running sandboxes. Without it, teardown is unverified."
    )
    image_as: Literal["reference", "name"] = Field(
        "reference",
        description="Whether {image} is a reference to pull from envtax's image store, "
        "or only the image's name.",
    )
    teardown_acknowledged: bool = Field(
        False, description="Set this if `stop` only sends a request, and may exit before the sandbox is gone."
    )
    has_network: bool = Field(False, description="Set this if `start` gives its sandboxes a network.")
    remote: bool = Field(
        False, description="Set this if the sandboxes run on other machines, such as a cluster."
    )
    ping: str | None = Field(
        None,
        description="Makes the cheapest request to a remote backend, to time the round trip. "
        "The default is `list`.",
    )
    prepare: str | None = Field(
        None,
        description="Builds or fetches what `start` needs. It runs once for each image, and is not timed.",
    )
    upload: str | None = Field(None, description="Copies this host's file {source} to {target} in {name}.")
    download: str | None = Field(None, description="Copies {source} in {name} to this host's file {target}.")

    @field_validator(*COMMANDS)
    @classmethod
    def _can_be_run(cls, text: str | None, info: ValidationInfo) -> str | None:
        if text is None:
            return None
        if "\0" in text or not shlex.split(text):
            raise ValueError("must be a command line")
        if (info.field_name == "exec") != ("{command}" in text):
            raise ValueError("{command} must be in `exec`, and only there")
        if info.field_name in _TRANSFERS.values() and not {"source", "target"} <= _placeholders_in(text):
            raise ValueError("must contain both {source} and {target}")
        if info.field_name == "prepare" and "{name}" in text:
            raise ValueError("runs before any sandbox exists, so it cannot use {name}")
        # Other braces are the program's own, but a slip here would leave every sandbox running.
        for word in re.findall(r"(?<![${])\{(\w+)\}", _PLACEHOLDER.sub("", text)):
            if meant := get_close_matches(word.lower(), ("name", "image", "command"), n=1, cutoff=0.75):
                raise ValueError(f"{{{word}}} is not a placeholder; write {{{meant[0]}}}")
        return text


class CommandDriver(Driver[CommandOptions]):
    """Anything with a command line: your own commands start, use and stop each sandbox."""

    options_type = CommandOptions

    def __init__(self, options: CommandOptions, site: Site) -> None:
        super().__init__(options, site)
        self._commands = LocalCommands()
        self._roots = RootFolders(site.folder / "roots", Library(site.library))
        self._of_image = {"image": "", "rootfs": ""}
        self._placeholders = _placeholders_in(f"{options.start} {options.exec} {options.prepare}")
        texts = options.model_dump(include=set(COMMANDS), exclude_none=True)
        self._templates = {option: shlex.split(text) for option, text in texts.items()}

    @property
    def runs_elsewhere(self) -> bool:
        return self.options.remote

    @property
    def takes_images(self) -> bool:
        return bool(self._placeholders & {"image", "rootfs"})

    @property
    def uses_store(self) -> bool:
        return "rootfs" in self._placeholders or (self.takes_images and self.options.image_as == "reference")

    @property
    def fetches_in_prepare(self) -> bool:
        return "rootfs" in self._placeholders or bool(self.options.prepare)

    def check(self) -> None:
        for option, (program, *_) in self._templates.items():
            if not _PLACEHOLDER.search(program) and not shutil.which(program):
                raise Unavailable(
                    f"the program of its `{option}` command is missing or not executable",
                    "install it on this host, or remove the backend and add it with the program's full path",
                )

    def prepare(self, image: Image) -> None:
        is_pulled = self.uses_store and self.options.image_as == "reference"
        self._of_image = {
            "image": self.site.reference(image) if is_pulled else image.name,
            "rootfs": str(self._roots.unpacked(image)) if "rootfs" in self._placeholders else "",
        }
        if self.options.prepare:
            self._require("prepare", "")

    def describe(self) -> Description:
        treatments = (Treatment.TEARDOWN_ACKNOWLEDGED,) if self.options.teardown_acknowledged else ()
        return Description(treatments=treatments)

    def why_not(self, ability: Ability) -> str | None:
        if ability is Ability.NETWORK and not self.options.has_network:
            return "its sandboxes are not known to have a network; if they do, set its `has_network` option"
        if ability in _TRANSFERS and _TRANSFERS[ability] not in self._templates:
            return f"it has no `{_TRANSFERS[ability]}` command"
        return super().why_not(ability)

    def set_network(self, wanted: bool) -> None:
        """`start` alone decides."""
        if wanted:
            self._require_ability(Ability.NETWORK)

    def create(self, name: str) -> None:
        self._require("start", name)

    def exec(self, name: str, command: str) -> ExecResult:
        return self._run("exec", name, command=command)

    def destroy(self, name: str) -> None:
        # What `start` left running is for `stop` to end: killing it here would hide a leak.
        self._commands.interrupt(name)
        self._require("stop", name)

    def upload(self, name: str, source: Path, target: str) -> None:
        self._transfer(Ability.UPLOAD, name, str(source), target)

    def download(self, name: str, source: str, target: Path) -> None:
        self._transfer(Ability.DOWNLOAD, name, source, str(target))

    def why_waiting(self, name: str) -> str:
        return self._commands.why_waiting(name)

    def leftovers(self) -> list[str] | None:
        if "list" not in self._templates:
            return None
        listing = self._require("list", "", LIST_LIMIT + 1)
        if len(listing) > LIST_LIMIT:  # what was cut off may name a leftover
            raise DriverError(f"`list` printed more than {LIST_LIMIT >> 20} MiB")
        return re.findall(rf"{re.escape(self.site.prefix)}[a-z0-9-]+", listing.decode(errors="replace"))

    def ping(self) -> None:
        if not (self.options.ping or self.options.list):
            raise Unsupported("it has neither a `ping` nor a `list` command")
        self._require("ping" if self.options.ping else "list", "")

    def close(self) -> None:
        self._commands.kill()
        self._roots.remove_unused()

    def _transfer(self, ability: Ability, name: str, source: str, target: str) -> None:
        self._require_ability(ability)
        self._require(_TRANSFERS[ability], name, source=source, target=target)

    def _run(self, option: str, name: str, kept_bytes: int = OUTPUT_LIMIT, **values: str) -> ExecResult:
        values |= {"name": name, **self._of_image}

        def fill(found: re.Match[str]) -> str:
            return values.get(found[1] or found[2], found[0])

        # One pass, so that braces in a command's own text stay as they are.
        argv = [_PLACEHOLDER.sub(fill, word) for word in self._templates[option]]
        return self._commands.run(name, argv, kept_bytes=kept_bytes)

    def _require(self, option: str, name: str, kept_bytes: int = OUTPUT_LIMIT, **values: str) -> bytes:
        return require_exit_0(self._run(option, name, kept_bytes, **values), f"`{option}`")
