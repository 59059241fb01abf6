import re
import shlex
import shutil
from difflib import get_close_matches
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
from workers.host.local_commands import LocalCommands

_PLACEHOLDER = re.compile(r"\{(name|image|command)\}")
COMMANDS = ("start", "exec", "stop", "list", "ping")
QUOTED_CHARACTERS = 300
# A wide table of tens of thousands of sandboxes, ours and other people's.
LIST_LIMIT = 4 * 1024 * 1024


class CommandOptions(Options):
    start: str = Field(description="Starts sandbox {name}, and exits 0 once it is ready.")
    exec: str = Field(description="Runs the shell text {command} in sandbox {name}, in a folder of its own.")
    stop: str = Field(description="Removes sandbox {name}.")
    list: str | None = Field(None, description="Prints the live names. Without it, teardown is unverified.")
    image_as: Literal["reference", "name"] = Field(
        "reference", description="Whether {image} is what to pull from envtax's store, or the bare name."
    )
    teardown_acknowledged: bool = Field(
        False, description="`stop` only sends a request, and may exit before the sandbox is gone."
    )
    has_network: bool = Field(False, description="`start` gives its sandboxes a network.")
    remote: bool = Field(False, description="Its sandboxes run on other machines, such as a cluster's.")
    ping: str | None = Field(
        None,
        description="The cheapest request to a remote backend, timed as its round trip. By default, `list`.",
    )

    @field_validator(*COMMANDS)
    @classmethod
    def _can_be_run(cls, text: str | None, info: ValidationInfo) -> str | None:
        if text is None:
            return None
        if "\0" in text or not shlex.split(text):
            raise ValueError("must be a command line")
        if (info.field_name == "exec") != ("{command}" in text):
            raise ValueError("{command} must be in `exec`, and only there")
        # Other braces are the program's own, but a slip here would leave every sandbox running.
        for word in re.findall(r"(?<![${])\{(\w+)\}", _PLACEHOLDER.sub("", text)):
            if meant := get_close_matches(word.lower(), ("name", "image", "command"), n=1, cutoff=0.75):
                raise ValueError(f"{{{word}}} is no placeholder; write {{{meant[0]}}}")
        return text


class CommandDriver(Driver[CommandOptions]):
    """Anything with a command line: your own commands start, use and stop each sandbox."""

    options_type = CommandOptions

    def __init__(self, options: CommandOptions, site: Site) -> None:
        super().__init__(options, site)
        self._commands = LocalCommands()
        self._image = ""
        texts = options.model_dump(include=set(COMMANDS), exclude_none=True)
        self._templates = {option: shlex.split(text) for option, text in texts.items()}

    @property
    def runs_elsewhere(self) -> bool:
        return self.options.remote

    @property
    def takes_images(self) -> bool:
        return "{image}" in self.options.start + self.options.exec

    @property
    def uses_store(self) -> bool:
        return self.takes_images and self.options.image_as == "reference"

    def check(self) -> None:
        for option, (program, *_) in self._templates.items():
            if not _PLACEHOLDER.search(program) and not shutil.which(program):
                raise Unavailable(
                    f"the program of its `{option}` command is missing or not executable",
                    "install it on this host, or remove the backend and add it with the program's full path",
                )

    def prepare(self, image: Image) -> None:
        self._image = self.site.reference(image) if self.uses_store else image.name

    def describe(self) -> Description:
        treatments = (Treatment.TEARDOWN_ACKNOWLEDGED,) if self.options.teardown_acknowledged else ()
        return Description(treatments=treatments)

    def why_not(self, ability: Ability) -> str | None:
        if ability is Ability.NETWORK and not self.options.has_network:
            return "its sandboxes are not known to have a network; if they do, set its `has_network` option"
        return super().why_not(ability)

    def set_network(self, wanted: bool) -> None:
        """`start` alone decides."""
        if wanted and (reason := self.why_not(Ability.NETWORK)):
            raise Unsupported(reason)

    def create(self, name: str) -> None:
        self._require("start", name)

    def exec(self, name: str, command: str) -> ExecResult:
        return self._run("exec", name, command)

    def destroy(self, name: str) -> None:
        # What `start` left running is for `stop` to end: killing it here would hide a leak.
        self._commands.interrupt(name)
        self._require("stop", name)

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

    def _run(self, option: str, name: str, command: str = "", kept_bytes: int = OUTPUT_LIMIT) -> ExecResult:
        values = {"name": name, "image": self._image, "command": command}
        # One pass, so that braces in a command's own text stay as they are.
        argv = [_PLACEHOLDER.sub(lambda found: values[found[1]], word) for word in self._templates[option]]
        return self._commands.run(name, argv, kept_bytes=kept_bytes)

    def _require(self, option: str, name: str, kept_bytes: int = OUTPUT_LIMIT) -> bytes:
        result = self._run(option, name, kept_bytes=kept_bytes)
        if result.exit_code != 0:
            output = result.output.decode(errors="replace").strip()
            said = f": {output[-QUOTED_CHARACTERS:]}" if output else ""
            raise DriverError(f"`{option}` exited with status {result.exit_code}{said}")
        return result.output
