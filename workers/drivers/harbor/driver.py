"""The `harbor` driver."""

import json
import secrets
import shutil
import threading
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from measurements.text import must
from workers.drivers._options import OwnImage, StoreAddress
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
from workers.drivers.harbor.connection import Connection

# Harbor finds their sandboxes by name. Any other's is lost with the process that started it.
_COMPOSED = ("docker", "podman")
_ON_THIS_HOST = (*_COMPOSED, "apple-container", "kata", "sbx", "singularity")
_Environment = Annotated[
    str, Field(pattern=r"^[\w.:-]+$"), must("be a name such as daytona, or module:Class")
]


class HarborOptions(Options):
    python: str = Field(min_length=1, description="The full path of a Python that has Harbor installed.")
    environment: _Environment = Field(
        "docker",
        description="A name that `harbor run --env` accepts, such as daytona or modal, "
        "or your own module:Class.",
    )
    kwargs: str = Field("{}", description="The environment's own settings, as a JSON object.")
    image: OwnImage = ""
    store_address: StoreAddress = ""

    @field_validator("kwargs")
    @classmethod
    def _is_an_object(cls, text: str) -> str:
        with suppress(ValueError, RecursionError):
            if isinstance(json.loads(text), dict):
                return text
        raise ValueError('must be a JSON object, such as {"region": "us"}')

    @model_validator(mode="after")
    def _can_get_an_image(self) -> Self:
        if self.environment not in _ON_THIS_HOST and not (self.image or self.store_address):
            raise ValueError(f"{self.environment} cannot reach this host's loopback, so give it an `image`")
        return self


class HarborDriver(Driver[HarborOptions]):
    """Any of Harbor's environments, such as Docker, Daytona or Modal, through your own Harbor."""

    options_type = HarborOptions
    fetches_in_prepare = True

    def __init__(self, options: HarborOptions, site: Site) -> None:
        super().__init__(options, site)
        self._trials = site.folder.absolute() / "trials"
        self._connecting = threading.Lock()
        self._connection: Connection | None = None
        self._started: set[str] = set()
        """By the helper that is running now."""
        self._reference = options.image
        self._fetched: list[dict[str, Any]] = []

    @property
    def runs_elsewhere(self) -> bool:
        return self.options.environment not in _ON_THIS_HOST

    @property
    def uses_store(self) -> bool:
        return not self.options.image

    @property
    def store_address(self) -> str:
        return self.options.store_address

    def check(self) -> None:
        remedy = "set `python` to a Python in which `harbor run` works with this environment"
        if not shutil.which(self.options.python):
            raise Unavailable("its `python` is missing or not executable", remedy)
        try:
            with closing(self._connect()) as connection:
                connection.call("check")
        except DriverError as error:
            raise Unavailable(str(error), remedy) from None

    def prepare(self, image: Image) -> None:
        """The first start may pull the image, or build a template from it, for longer than a deadline."""
        self._reference = self.options.image or self.site.reference(image)
        if self.site.cpus % 1 and not self._harbor.call("takes_part_of_a_cpu"):
            raise Unsupported(f"{self.options.environment} gives only whole CPUs, not {self.site.cpus:g}")
        if self._size not in self._fetched:
            name = f"{self.site.prefix}first-{secrets.token_hex(4)}"
            try:
                self.create(name)
            finally:
                self.destroy(name)
            self._fetched.append(self._size)

    def describe(self) -> Description:
        version = f"Harbor {self._harbor.call('check')}, {self.options.environment}"
        return Description(version, treatments=(Treatment.THROUGH_HARBOR,))

    def why_not(self, ability: Ability) -> str | None:
        if ability in (Ability.DROP_CACHE, Ability.COLD_COPY):
            return "Harbor has no way to drop an environment's cache of an image"
        return super().why_not(ability)

    def set_network(self, wanted: bool) -> None:
        """Harbor's default is to give every sandbox one."""

    def create(self, name: str) -> None:
        harbor = self._harbor
        self._started.add(name)
        harbor.call("start", name=name, size=self._size)

    def exec(self, name: str, command: str) -> ExecResult:
        exit_code, output = self._harbor.call("exec", name=name, command=command)
        return ExecResult(exit_code, output.encode(errors="replace")[-OUTPUT_LIMIT:])

    def upload(self, name: str, source: Path, target: str) -> None:
        self._harbor.call("upload", name=name, source=str(source), target=target)

    def download(self, name: str, source: str, target: Path) -> None:
        self._harbor.call("download", name=name, source=source, target=str(target))

    def destroy(self, name: str) -> None:
        if name not in self._started and not (self._trials / name).exists():
            return
        harbor = self._harbor
        if name in self._started:
            harbor.call("stop", name=name)
            self._started.discard(name)
        elif self.options.environment in _COMPOSED:
            harbor.call("stop", name=name, size=self._size)
        else:
            raise DriverError("the process that started it has ended, and Harbor cannot find it again")

    def close(self) -> None:
        if connection := self._connection:
            self._connection = None
            connection.close()
            self._started.clear()

    @property
    def _size(self) -> dict[str, Any]:
        """Before `prepare` it serves only to stop a sandbox, for which any image's name will do."""
        return {
            "docker_image": self._reference or "unknown",
            "cpus": float(self.site.cpus),
            "memory_mb": self.site.memory_mb,
        }

    @property
    def _harbor(self) -> Connection:
        with self._connecting:
            if self._connection is None or self._connection.ending:
                self._started.clear()
                self._connection = self._connect()
            return self._connection

    def _connect(self) -> Connection:
        settings = {
            "folder": str(self._trials),
            "environment": self.options.environment,
            "kwargs": json.loads(self.options.kwargs),
            "output_limit": OUTPUT_LIMIT,
        }
        return Connection(self.options.python, settings)
