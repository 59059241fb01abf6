"""The `kubernetes` driver."""

import secrets
import threading
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from measurements.recorded.isolation import isolation_of_runtime
from workers.drivers._options import HAS_OWN_IMAGE
from workers.drivers.contract import (
    Ability,
    Description,
    Driver,
    DriverError,
    ExecResult,
    Image,
    Site,
    Unavailable,
)
from workers.drivers.kubernetes.options import KubernetesOptions
from workers.drivers.kubernetes.pods import OUT_OF_MEMORY, Json, pod_for
from workers.host.file_commands import read_command, require_exit_0, write_command
from workers.host.memory_kills import OF_ITS_CGROUP, ask_memory_kills
from workers.host.requirements import require_kubernetes_extra
from workers.images.fresh_copies import discard_fresh_copy, fresh_copy
from workers.images.library import Library

if TYPE_CHECKING:
    from workers.drivers.kubernetes.sandboxes import Sandboxes

# For the untimed pod that first pulls an image. A slip in a node selector must not hold a run for long.
FIRST_NODE_SECONDS = 120


class KubernetesDriver(Driver[KubernetesOptions]):
    """Pods in one namespace of a Kubernetes cluster."""

    options_type = KubernetesOptions
    splits_starts = True
    runs_elsewhere = True

    def __init__(self, options: KubernetesOptions, site: Site) -> None:
        super().__init__(options, site)
        self._library = Library(site.library)
        self._connecting = threading.Lock()
        self._connected: Sandboxes | None = None
        self._image = Image("")
        self._pulled: set[str] = set()
        self._copies: dict[str, Image] = {}
        """By sandbox, and under a blank the one that stands in for the image since `drop_cache`."""

    @property
    def uses_store(self) -> bool:
        return not self.options.image

    @property
    def store_address(self) -> str:
        return self.options.store_address

    def check(self) -> None:
        try:
            self._connect().close()
        except Unavailable:
            raise
        except DriverError as error:
            remedy = "check that the cluster is up, and that the kubeconfig's user is bound to envtax's Role"
            raise Unavailable(str(error), remedy) from None

    def prepare(self, image: Image) -> None:
        self.remove_cold_copy("")
        self._image = image
        # Only one of a cluster's nodes is sure to have it afterwards. A start's `pull` shows the others.
        if image.digest not in self._pulled:
            name = f"{self.site.prefix}pull-{secrets.token_hex(4)}"
            try:
                self._sandboxes.schedule(self._pod(name), FIRST_NODE_SECONDS)
                self._sandboxes.await_first(name, FIRST_NODE_SECONDS)
            finally:
                self.destroy(name)
            self._pulled.add(image.digest)

    def describe(self) -> Description:
        version = ", ".join(
            filter(None, [f"Kubernetes {self._sandboxes.api.version()}", self.options.runtime_class])
        )
        isolation = isolation_of_runtime(self.options.runtime_class)
        return Description(version, cpus=self.site.cpus, memory_mb=self.site.memory_mb, isolation=isolation)

    def ping(self) -> None:
        self._sandboxes.api.version()

    def why_not(self, ability: Ability) -> str | None:
        if ability in (Ability.DROP_CACHE, Ability.COLD_COPY) and not self.uses_store:
            return HAS_OWN_IMAGE
        return super().why_not(ability)

    def set_network(self, wanted: bool) -> None:
        """A pod always has the cluster's."""

    def schedule(self, name: str) -> None:
        self._sandboxes.schedule(self._pod(name))

    def create(self, name: str) -> None:
        if name not in self._sandboxes.wanted:
            self.schedule(name)
        self._sandboxes.await_running(name)

    def pull_seconds(self, name: str) -> float | None:
        return self._sandboxes.pull_seconds(name)

    def exec(self, name: str, command: str) -> ExecResult:
        return self._sandboxes.run(name, command)

    def upload(self, name: str, source: Path, target: str) -> None:
        with source.open("rb") as file:
            require_exit_0(
                self._sandboxes.run(name, write_command(source, target), stdin=file), f"writing {target}"
            )

    def download(self, name: str, source: str, target: Path) -> None:
        with target.open("wb") as file:
            require_exit_0(self._sandboxes.run(name, read_command(source), stdout=file), f"reading {source}")

    def destroy(self, name: str) -> None:
        if name.startswith(self.site.prefix):
            self._sandboxes.remove(name)

    def why_waiting(self, name: str) -> str:
        return self._connected.why_waiting(name) if self._connected else ""

    def leftovers(self) -> list[str]:
        return self._sandboxes.names()

    def memory_kills(self, name: str) -> int | None:
        if self._sandboxes.fault(name) == OUT_OF_MEMORY:
            return 1
        return ask_memory_kills(partial(self.exec, name), OF_ITS_CGROUP)

    def drop_cache(self) -> None:
        """A namespace's rights do not reach a node's cache, so the image is replaced with a copy instead."""
        self.remove_cold_copy("")
        self.make_cold("")

    def make_cold(self, name: str) -> None:
        self._require_ability(Ability.COLD_COPY)
        self._copies[name] = fresh_copy(self._library, self._image)

    def remove_cold_copy(self, name: str) -> None:
        if copy := self._copies.pop(name, None):
            discard_fresh_copy(self._library, copy)

    def close(self) -> None:
        for name in list(self._copies):
            self.remove_cold_copy(name)
        if connected := self._connected:
            self._connected = None
            connected.close()

    @cached_property
    def _template(self) -> Json:
        return self.options.template

    @property
    def _sandboxes(self) -> "Sandboxes":
        with self._connecting:
            self._connected = self._connected or self._connect()
            return self._connected

    def _connect(self) -> "Sandboxes":
        require_kubernetes_extra()
        # The client takes most of a second to import, which pages and other backends should not pay.
        from workers.drivers.kubernetes.sandboxes import Sandboxes

        return Sandboxes(self.options, self.site)

    def _pod(self, name: str) -> Json:
        image = self._copies.get(name) or self._copies.get("") or self._image
        return pod_for(
            name, self.options.image or self.site.reference(image), self._template, self.options, self.site
        )
