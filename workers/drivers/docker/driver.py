"""The `docker` driver."""

import secrets
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from docker.errors import APIError, NotFound

from measurements.recorded.isolation import PLAIN_RUNTIMES, isolation_of_runtime
from workers.drivers._options import HAS_OWN_IMAGE
from workers.drivers.contract import (
    Ability,
    Description,
    Driver,
    DriverError,
    ExecResult,
    Image,
    Site,
    Treatment,
    Unavailable,
    Usage,
)
from workers.drivers.docker.connection import Connection
from workers.drivers.docker.container_config import LABEL, container_config, enforceable_limits
from workers.drivers.docker.network import NO_NETWORK, require_connected, require_network
from workers.drivers.docker.options import DockerOptions
from workers.drivers.docker.processes import download_from_container, run_in_container, upload_to_container
from workers.drivers.docker.resident_shell import attach_shell, join_error_output, require_attachable
from workers.drivers.docker.runtime import Runtime, examine_runtime, require_runtime
from workers.drivers.docker.snapshots import Snapshots
from workers.drivers.docker.usage import ContainerUsage, container_memory, engine_disk_bytes
from workers.host.engines.client import connect, engine_errors, is_over_network
from workers.host.memory_kills import OF_ITS_CGROUP, ask_memory_kills
from workers.host.shell import Shell
from workers.images.library import Library

T = TypeVar("T")


class DockerDriver(Driver[DockerOptions]):
    """Containers in Docker Engine or Podman, on any OCI runtime."""

    options_type = DockerOptions

    def __init__(self, options: DockerOptions, site: Site) -> None:
        super().__init__(options, site)
        self._library = Library(site.library)
        self._connecting = threading.Lock()
        self._connection: Connection | None = None
        self._image = Image("")
        self._reference = options.image
        self._known_digests: set[str] = set()
        self._wanted: set[str] = set()
        self._paused: set[str] = set()
        self._shells: dict[str, Shell] = {}
        self._cold_copies: dict[str, Image] = {}
        self._snapshots, self._usage = Snapshots(), ContainerUsage()
        self._runtime = Runtime("")
        self._network = NO_NETWORK

    @property
    def runs_elsewhere(self) -> bool:
        return is_over_network(self.options.host)

    @property
    def uses_store(self) -> bool:
        return not self.options.image

    def check(self) -> None:
        with closing(connect(self.options.host)) as engine, engine_errors():
            if self.options.runtime:
                require_runtime(engine, self.options.runtime)
            if self.options.resident_shell:
                require_attachable(engine)

    def prepare(self, image: Image) -> None:
        with engine_errors():
            images = self._connected().images
            if self.uses_store:
                self._image, self._reference = image, self.site.reference(image)
            if self.uses_store or not images.holds(self._reference):
                images.adopt(self._reference)
            # Only the first time: a published image, or one after drop_cache, is pulled by a timed start.
            if image.digest not in self._known_digests:
                self._first_pull()
                self._known_digests.add(image.digest)
            if not self._runtime.name:
                self._runtime = self._confirm_runtime()

    def describe(self) -> Description:
        connection = self._connected()
        limits = enforceable_limits(connection.info, self.site)
        product = "Podman" if connection.images.is_podman else "Docker Engine"
        version, storage = connection.info["ServerVersion"], connection.info["Driver"]
        return Description(
            version=f"{product} {version}, {self._runtime.name}, {storage}",
            cpus=self.site.cpus if "CpuQuota" in limits else None,
            memory_mb=self.site.memory_mb if "Memory" in limits else None,
            treatments=(Treatment.RESIDENT_SHELL,) if self.options.resident_shell else (),
            isolation=isolation_of_runtime(self._runtime.name),
        )

    def ping(self) -> None:
        with engine_errors():
            self._connected().engine.ping()

    def why_not(self, ability: Ability) -> str | None:
        if ability is Ability.FORK:
            return "an engine can copy a container's files, but not its running processes"
        if ability is Ability.SNAPSHOT and not self._runtime.engine_sees_writes:
            return "its runtime keeps a container's writes where the engine cannot commit them"
        if ability in (Ability.DROP_CACHE, Ability.PUBLISH, Ability.COLD_COPY) and not self.uses_store:
            return HAS_OWN_IMAGE
        if ability is Ability.COLD_COPY and self._connection:
            return self._connection.why_no_cold_copies()
        return super().why_not(ability)

    def set_network(self, wanted: bool) -> None:
        self._network = (self.options.network or "bridge") if wanted else NO_NETWORK
        if wanted:
            with engine_errors():
                engine = self._connected().engine
                require_network(engine, self._network)
                self._examine("network", partial(require_connected, engine))

    def create(self, name: str) -> None:
        copy = self._cold_copies.get(name)
        self._start(name, self.site.reference(copy) if copy else self._reference)

    def exec(self, name: str, command: str) -> ExecResult:
        if shell := self._shells.get(name):
            return shell.run(command)
        with engine_errors():
            return run_in_container(self._connected().engine, name, command)

    def destroy(self, name: str) -> None:
        self._wanted.discard(name)
        self._detach(name)
        with engine_errors():
            engine = self._connected().engine
            if name in self._paused:  # or gVisor would hear the signal only after 10 s
                with suppress(DriverError):
                    self.resume(name)
            with suppress(APIError):  # it is not running, or not there
                engine.kill(name)
            self._remove(name)
            self._snapshots.release(engine, name)

    def upload(self, name: str, source: Path, target: str) -> None:
        with engine_errors():
            upload_to_container(self._connected().engine, name, source, target)

    def download(self, name: str, source: str, target: Path) -> None:
        with engine_errors():
            download_from_container(self._connected().engine, name, source, target)

    def leftovers(self) -> list[str]:
        with engine_errors():
            containers = self._connected().engine.containers(all=True, filters=self._labelled)
        return [container["Names"][0].removeprefix("/") for container in containers]

    def close(self) -> None:
        self._wanted.clear()
        for name in list(self._shells):
            self._detach(name)
        with suppress(Unavailable), engine_errors():  # an engine that is gone holds nothing that we can free
            connection = self._connected()
            for name in self.leftovers():
                self.destroy(name)
            for snapshot in connection.engine.images(quiet=True, filters=self._labelled):
                connection.engine.remove_image(snapshot)
            connection.images.remove(*connection.images.adopted())
            connection.engine.close()
        self._connection = None

    def memory_bytes(self, name: str) -> int | None:
        with engine_errors():
            return container_memory(self._connected().engine.inspect_container(name)["Id"])

    def memory_kills(self, name: str) -> int | None:
        return None if name in self._paused else ask_memory_kills(partial(self.exec, name), OF_ITS_CGROUP)

    def usage(self, name: str) -> Usage | None:
        return self._usage.of(self._connected().engine.inspect_container(name)["Id"])

    def disk_bytes(self) -> int | None:
        with closing(connect(self.options.host)) as engine:
            return engine_disk_bytes(engine)

    def make_cold(self, name: str) -> None:
        self._require_ability(Ability.COLD_COPY)
        copy = self._cold_copies[name] = self._library.with_new_base(self._image, name)
        self._connected().images.adopt(self.site.reference(copy))

    def remove_cold_copy(self, name: str) -> None:
        if copy := self._cold_copies.pop(name, None):
            self.forget(copy)
            self._library.discard_new_base(copy)

    def drop_cache(self) -> None:
        self._require_ability(Ability.DROP_CACHE)
        with engine_errors():
            self._connected().images.evict(self._library.diff_ids(self._image))

    def pause(self, name: str) -> None:
        self._paused.add(name)
        with engine_errors():
            self._connected().engine.pause(name)

    def resume(self, name: str) -> None:
        self._paused.discard(name)
        with engine_errors():
            self._connected().engine.unpause(name)

    def snapshot(self, name: str) -> str:
        self._require_ability(Ability.SNAPSHOT)
        with engine_errors():
            return self._snapshots.take(self._connected().engine, name)

    def restore(self, snapshot: str, name: str) -> None:
        self._snapshots.keep(snapshot, name)
        self._start(name, snapshot)

    def publish(self, image: Image) -> int:
        self._require_ability(Ability.PUBLISH)
        self._known_digests.add(image.digest)
        return self._library.publish_top_layer(image)

    def forget(self, image: Image) -> None:
        with engine_errors():
            self._connected().images.remove(self.site.reference(image))

    @property
    def _labelled(self) -> dict[str, Any]:
        return {"label": f"{LABEL}={self.site.prefix}"}

    def _connected(self) -> Connection:
        with self._connecting:
            self._connection = self._connection or Connection(self.options.host, self.site)
            return self._connection

    def _first_pull(self) -> None:
        try:
            with engine_errors():
                self._connected().images.pull(self._reference)
        except DriverError as error:
            remedy = (
                "an engine in a VM or on another host cannot reach the store: give the backend an `image`"
            )
            raise Unavailable(
                str(error), remedy if self.uses_store else "correct the `image` option"
            ) from None

    def _start(self, name: str, reference: str) -> None:
        self._wanted.add(name)
        with engine_errors():
            connection = self._connected()
            config = container_config(reference, self._network, self.options, self.site, connection.info)
            create = partial(connection.engine.create_container_from_config, config, name)
            try:
                create()
            except NotFound:
                connection.images.pull(reference, partial(self._require_wanted, name))
                create()
            self._require_wanted(name)
            connection.engine.start(name)
            if self.options.resident_shell:
                shell = self._shells[name] = attach_shell(connection.engine, name)
                self._require_wanted(name)
                join_error_output(shell)

    def _detach(self, name: str) -> None:
        if shell := self._shells.pop(name, None):
            shell.close()

    def _require_wanted(self, name: str) -> None:
        if name not in self._wanted:
            self._detach(name)
            self._remove(name)
            raise DriverError("the sandbox was destroyed while it started")

    def _remove(self, name: str) -> None:
        engine = self._connected().engine
        remove = partial(engine.remove_container, name, v=True, force=True)
        with suppress(NotFound):
            try:
                remove()
            except APIError as error:
                if "already in progress" not in str(error.explanation):
                    raise
                # A teardown that Ctrl-C abandoned goes on in the engine. If it fails, the next try says why.
                engine.wait(name, timeout=engine.timeout, condition="removed")
                remove()

    def _confirm_runtime(self) -> Runtime:
        connection = self._connected()
        runtime = self.options.runtime or str(connection.info["DefaultRuntime"])
        if runtime in PLAIN_RUNTIMES:
            return Runtime(runtime)
        return self._examine("runtime", partial(examine_runtime, connection.engine, runtime))

    def _examine(self, subject: str, look_inside: Callable[[str], T]) -> T:
        name = f"{self.site.prefix}{subject}-{secrets.token_hex(4)}"
        try:
            self.create(name)
            return look_inside(name)
        finally:
            self.destroy(name)
