import math
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from workers.drivers.contract import (
    Description,
    Driver,
    DriverError,
    ExecResult,
    Image,
    Site,
    Treatment,
    Unavailable,
    Unsupported,
)
from workers.drivers.e2b.api import E2bApi
from workers.drivers.e2b.client import Client
from workers.drivers.e2b.envd import Envd
from workers.drivers.e2b.files import download_file, upload_file
from workers.drivers.e2b.options import E2bOptions
from workers.drivers.e2b.replies import Sandbox

# Keys of a sandbox's metadata. A server can filter on a whole value only, so the prefix has its own.
OWNER = "envtax_owner"
NAME = "envtax_name"


@dataclass
class _Held:
    sandbox: Sandbox
    is_restored: bool = False
    snapshots: list[str] = field(default_factory=list)
    may_have_strays: bool = False
    """A fork or a snapshot was asked for, and no reply said what came of it."""


class E2bDriver(Driver[E2bOptions]):
    """AgentENV, E2B, CubeSandbox and other servers with the E2B API."""

    options_type = E2bOptions
    remote = True
    guards_addresses = True

    def __init__(self, options: E2bOptions, site: Site) -> None:
        super().__init__(options, site)
        self._client = Client(site)
        self._api = E2bApi(options, self._client)
        self._envd = Envd(options, self._client)
        self._held: dict[str, _Held] = {}
        self._snapshots_in_use: set[str] = set()
        self._source = options.template
        self._knows_server = False

    @property
    def takes_images(self) -> bool:
        return not self.options.template

    def check(self) -> None:
        try:
            next(self._api.sandboxes({OWNER: self.site.prefix}), None)
        except DriverError as error:
            raise Unavailable(str(error)) from None

    def prepare(self, image: Image) -> None:
        if self.takes_images:
            self._source = self._source_of(image.name)
        if self._knows_server:
            return
        self._api.find_paths(self._metadata(f"{self.site.prefix}prepare"))
        if self.options.cold_start and not self._api.has_cold_start:
            raise Unavailable("the server has no POST /sandboxes-cold", "map images to templates instead")
        self._envd.find_routing()
        # The snapshots of a run that died outlive its sandboxes. Failing to clear them spoils no timing.
        with suppress(DriverError):
            self._delete_snapshots(self._api.snapshots(self.site.prefix), owner="")
        self._knows_server = True

    def describe(self) -> Description:
        treatments = () if self.options.teardown_waits else (Treatment.TEARDOWN_ACKNOWLEDGED,)
        if self.options.cold_start:
            version = "E2B API at /sandboxes-cold"
            return Description(version, cpus=self._cpus, memory_mb=self.site.memory_mb, treatments=treatments)
        return Description(f"E2B API at {self._api.create_path}", treatments=treatments)

    def ping(self) -> None:
        self._api.ping()

    def settle(self) -> None:
        self._client.warm(self._api.server)
        if self._envd.shared_server.url != self._api.server.url:
            self._client.warm(self._envd.shared_server)

    def set_network(self, wanted: bool) -> None:
        self._api.asks_for_network = wanted

    def create(self, name: str) -> None:
        metadata = self._metadata(name)
        if self.options.cold_start:
            sandbox = self._api.start_cold(self._source, self._cpus, self.site.memory_mb, metadata, name)
        else:
            sandbox = self._api.start(self._source, metadata, name)
        self._held[name] = _Held(sandbox)

    def exec(self, name: str, command: str) -> ExecResult:
        return self._envd.run(self._find(name).sandbox, command, name)

    def upload(self, name: str, source: Path, target: str) -> None:
        upload_file(self._envd, self._find(name).sandbox, source, target, name)

    def download(self, name: str, source: str, target: Path) -> None:
        download_file(self._envd, self._find(name).sandbox, source, target, name)

    def pause(self, name: str) -> None:
        self._api.pause(self._find(name).sandbox.id, name)

    def resume(self, name: str) -> None:
        held = self._find(name)
        held.sandbox = self._api.resume(held.sandbox.id, name)  # with a new token or domain, perhaps

    def snapshot(self, name: str) -> str:
        with self._copying(name) as held:
            snapshot = self._api.snapshot(held.sandbox.id, f"{name}-snap-{secrets.token_hex(2)}", name)
            held.snapshots.append(snapshot)
        return snapshot

    def restore(self, snapshot: str, name: str) -> None:
        self._held[name] = _Held(self._api.start(snapshot, self._metadata(name), name), is_restored=True)

    def fork(self, name: str, child: str) -> None:
        with self._copying(name) as held:
            self._held[child] = _Held(self._api.fork(held.sandbox.id, name))

    def destroy(self, name: str) -> None:
        self._client.interrupt(name)
        if held := self._held.get(name):
            self._remove(held.sandbox.id, held.snapshots, name)
        if not held or held.may_have_strays:
            found = [id for id, its_name in self._listed({NAME: name}) if its_name == name]
            for id in {*found, held.sandbox.id} if held else found:
                self._remove(id, self._api.snapshots(f"{name}-snap-", id), name)
        if not held or held.is_restored:  # no other teardown, which is timed, can have freed one
            self._delete_snapshots(self._snapshots_in_use.copy(), name)
        self._held.pop(name, None)
        if held and (server := self._envd.server_of(held.sandbox)) != self._envd.shared_server:
            self._client.disconnect(server)

    def leftovers(self) -> list[str]:
        return sorted({name for _, name in self._listed({})})

    def close(self) -> None:
        self._client.close()

    @property
    def _cpus(self) -> int:
        return math.ceil(self.site.cpus)

    def _source_of(self, image: str) -> str:
        if source := self.options.image_map.get(image):
            return source
        # The standard image is built by envtax, so no registry has it under that name.
        if self.options.cold_start and image != "standard":
            return image
        target = "REFERENCE" if self.options.cold_start else "TEMPLATE"
        raise DriverError(f"the image {image} is not mapped: add {image}={target} to the option `images`")

    def _metadata(self, name: str) -> dict[str, str]:
        return {OWNER: self.site.prefix, NAME: name}

    def _find(self, name: str) -> _Held:
        if held := self._held.get(name):
            return held
        raise DriverError("the sandbox was never started, or has been destroyed")

    @contextmanager
    def _copying(self, name: str) -> Iterator[_Held]:
        held = self._find(name)
        earlier, held.may_have_strays = held.may_have_strays, True
        try:
            yield held
        except Unsupported:  # nothing was made, so the timed teardown need not search for it
            held.may_have_strays = earlier
            raise
        held.may_have_strays = earlier

    def _remove(self, id: str, snapshots: list[str], owner: str) -> None:
        self._api.kill(id, owner)
        self._delete_snapshots(snapshots, owner)

    def _delete_snapshots(self, snapshots: Iterable[str], owner: str) -> None:
        for snapshot in snapshots:
            if self._api.delete_snapshot(snapshot, owner):
                self._snapshots_in_use.discard(snapshot)
            else:
                self._snapshots_in_use.add(snapshot)

    def _listed(self, metadata: dict[str, str]) -> Iterator[tuple[str, str]]:
        """Our sandboxes on the server, by ID and name. A child that we never heard of has its parent's."""
        known = {held.sandbox.id: name for name, held in self._held.copy().items()}
        for listed in self._api.sandboxes({OWNER: self.site.prefix, **metadata}):
            name = known.get(listed.id) or (listed.metadata or {}).get(NAME, "")
            if re.fullmatch(rf"{re.escape(self.site.prefix)}[a-z0-9-]{{1,64}}", name):
                yield listed.id, name
