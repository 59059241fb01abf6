"""What the namespace backends have in common. They differ in how a layer reaches the node."""

import os
import pickle
import secrets
import socket
import sys
import threading
from abc import abstractmethod
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from workers.drivers.contract import (
    Description,
    Driver,
    DriverError,
    ExecResult,
    Family,
    Image,
    Layer,
    OptionsT,
    Site,
    Treatment,
    Unsupported,
    Usage,
)
from workers.drivers.reference.namespaces.messages import (
    WRITES_FOLDER,
    LayerSource,
    NodeSettings,
    RemoveCopies,
    Start,
)
from workers.drivers.reference.namespaces.sandbox import Sandbox, destroy_unheld, running_shells
from workers.drivers.reference.namespaces.sandbox_init import await_layer_server
from workers.drivers.reference.namespaces.writes import WritableLayers
from workers.host.cgroups import Group, Size
from workers.host.helper_process import HelperProcess
from workers.host.hierarchies import Hierarchies
from workers.host.requirements import require_file_system, require_namespaces
from workers.host.usage import folder_bytes
from workers.images.library import Library
from workers.images.store_client import Blob

MIB = 1024 * 1024
KEY_DIGITS = 12  # of a layer's digest, as Docker shortens it
MOST_LAYERS = 256
"""In an image, since their keys must fit in a mount's options, and on a node, since each start copies
the node's mounts."""


class NamespaceDriver(Driver[OptionsT]):
    family = Family.REFERENCE
    layer_format: ClassVar[str]

    def __init__(self, options: OptionsT, site: Site) -> None:
        super().__init__(options, site)
        self.library = Library(site.library)
        self._cgroups = Hierarchies()
        self._writes = WritableLayers(site.folder / WRITES_FOLDER, site.prefix)
        self._most_cpus = 0.0
        self._node: HelperProcess | None = None
        self._node_settings: NodeSettings | None = None
        self._node_layers: set[LayerSource] = set()
        self._image = Image("")
        self._layers: tuple[LayerSource, ...] = ()
        self._cold_copies: dict[str, tuple[LayerSource, ...]] = {}
        self._sandboxes: dict[str, Sandbox] = {}
        self._lock = threading.RLock()

    @property
    def uses_store(self) -> bool:
        return True

    @property
    def user_namespace(self) -> bool:
        return os.geteuid() != 0

    @abstractmethod
    def blobs_of(self, layer: Layer) -> tuple[Blob, ...]:
        """What the node fetches for `layer`. It is put in the store now, if it is not there."""

    def layers_of(self, image: Image) -> tuple[Layer, ...]:
        return image.layers

    def needed(self, cgroups: Hierarchies) -> Hierarchies:
        return cgroups.without_freezer()

    def check(self) -> None:
        require_namespaces(self.user_namespace)
        require_file_system("overlay")

    def prepare(self, image: Image) -> None:
        """Fetches nothing: the first start does."""
        # overlayfs refuses a layer twice, and only its topmost place matters.
        layers = dict.fromkeys(reversed(self.layers_of(image)))
        if not 0 < len(layers) <= MOST_LAYERS:
            raise Unsupported(f"it needs an image of 1 to {MOST_LAYERS} layers, and this has {len(layers)}")
        sources = tuple(
            LayerSource(key_of(layer), tuple((*blob,) for blob in self.blobs_of(layer))) for layer in layers
        )
        self._cgroups = self.needed(Hierarchies.find().enable())
        self._most_cpus = self._cgroups.most_cpus()
        settings = NodeSettings(
            self.site.store,
            str(self.site.folder.resolve()),
            self.site.prefix,
            self.layer_format,
            self.user_namespace,
            self._cgroups,
            str(self._writes.folder.resolve()) if self._writes_on_disk else "",
        )
        if settings != self._node_settings or len(self._node_layers.union(sources)) > MOST_LAYERS:
            self._stop_node()
            self._start_node(settings)
        self._image, self._layers = image, sources
        self._node_layers.update(sources)

    def describe(self) -> Description:
        in_memory = () if self._writes_on_disk else (Treatment.WRITES_IN_MEMORY,)
        return Description(
            version=f"Linux {os.uname().release}",
            cpus=self._size().cpus if self._cgroups.cpu else None,
            memory_mb=self.site.memory_mb if self._cgroups.memory else None,
            treatments=(Treatment.RESIDENT_SHELL, *in_memory),
        )

    def create(self, name: str) -> None:
        with self._lock:
            if name in self._sandboxes:
                raise DriverError(f"a sandbox is already called {name}")
            sandbox = self._sandboxes[name] = self._obtain(name)
        try:
            sandbox.shell.wait_ready()
        except DriverError:
            self.destroy(name)
            raise

    def exec(self, name: str, command: str) -> ExecResult:
        return self._sandbox(name).shell.run(command)

    def destroy(self, name: str) -> None:
        with self._lock:
            sandbox = self._sandboxes.get(name)
        if sandbox:
            sandbox.destroy()
            self._sandboxes.pop(name, None)
        elif sys.platform == "linux" and name.startswith(self.site.prefix):
            destroy_unheld(name, Group(Hierarchies.find(), name))
            self._writes.remove(name)

    def upload(self, name: str, source: Path, target: str) -> None:
        self._sandbox(name).upload(source, target)

    def download(self, name: str, source: str, target: Path) -> None:
        self._sandbox(name).download(source, target)

    def leftovers(self) -> list[str]:
        if sys.platform != "linux":
            return []
        prefix = self.site.prefix
        return sorted({*running_shells(prefix), *Hierarchies.find().names(prefix), *self._writes.names()})

    def memory_bytes(self, name: str) -> int | None:
        return self._sandbox(name).memory_bytes()

    def memory_kills(self, name: str) -> int | None:
        return self._sandbox(name).group.memory_kills()

    def usage(self, name: str) -> Usage:
        return self._sandbox(name).usage()

    def disk_bytes(self) -> int | None:
        return folder_bytes(self.site.folder)

    def make_cold(self, name: str) -> None:
        keys = (secrets.token_hex(KEY_DIGITS // 2) for _ in self._layers)
        self._cold_copies[name] = tuple(
            layer._replace(key=key, copy=key) for layer, key in zip(self._layers, keys, strict=True)
        )

    def remove_cold_copy(self, name: str) -> None:
        if (layers := self._cold_copies.pop(name, None)) and (node := self._node):
            answer, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
            with theirs:
                socket.send_fds(node.channel, [pickle.dumps(RemoveCopies(layers))], [theirs.fileno()])
            await_layer_server(answer)

    def drop_cache(self) -> None:
        """A new node has no mount, chunk or cached page of the old one's."""
        if settings := self._node_settings:
            self._stop_node()
            self._start_node(settings)
            self._node_layers.update(self._layers)

    def close(self) -> None:
        self._stop_node()

    @cached_property
    def _writes_on_disk(self) -> bool:
        return self._writes.fit_on_disk(self.user_namespace)

    def _size(self) -> Size:
        return Size(min(self.site.cpus, self._most_cpus), self.site.memory_mb * MIB)

    def _obtain(self, name: str) -> Sandbox:
        return self._request(name)

    def _request(self, name: str, memory_ceiling: int | None = None) -> Sandbox:
        if self._node is None:
            raise DriverError("the backend is not prepared")
        user = None if self.user_namespace else self._image.user  # which maps no user but root
        ids = (user.uid, user.gid, user.groups) if user else None
        layers = self._cold_copies.get(name, self._layers)
        start = Start(
            name, layers, self._image.variables, self._image.workdir, self._size(), memory_ceiling, ids
        )
        return Sandbox(self._node.channel, start, Group(self._cgroups, name), self._writes)

    def _sandbox(self, name: str) -> Sandbox:
        if sandbox := self._sandboxes.get(name):
            return sandbox
        raise DriverError(f"no sandbox is called {name}")

    def _start_node(self, settings: NodeSettings) -> None:
        self._node = HelperProcess(
            "workers.drivers.reference.namespaces.node_server", secret=pickle.dumps(settings).hex()
        )
        self._node_settings = settings

    def _stop_node(self) -> None:
        with self._lock:
            node, self._node, self._node_settings = self._node, None, None
            self._node_layers.clear()
            self._cold_copies.clear()
        if node:
            node.close()
        for name in list(self._sandboxes):
            self.destroy(name)


def key_of(layer: Layer) -> str:
    return layer.digest.partition(":")[2][:KEY_DIGITS]
