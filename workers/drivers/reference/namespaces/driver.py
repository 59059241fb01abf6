"""What the namespace backends have in common. They differ in how a layer reaches the node."""

import os
import pickle
import secrets
import socket
from abc import abstractmethod
from typing import ClassVar

from workers.drivers.contract import Description, Family, Image, Layer, OptionsT, Site, Unsupported
from workers.drivers.reference.namespaces.messages import LayerSource, RemoveCopies, Start
from workers.drivers.reference.namespaces.node_driver import NodeDriver
from workers.drivers.reference.namespaces.sandbox import Sandbox
from workers.drivers.reference.namespaces.sandbox_init import await_layer_server
from workers.images.library import Library
from workers.images.store_client import Blob

KEY_DIGITS = 12  # of a layer's digest, as Docker shortens it
MOST_LAYERS = 256
"""In an image, since their keys must fit in a mount's options, and on a node, since each start copies
the node's mounts."""


class NamespaceDriver(NodeDriver[OptionsT]):
    family = Family.REFERENCE
    layer_format: ClassVar[str]

    def __init__(self, options: OptionsT, site: Site) -> None:
        super().__init__(options, site)
        self.library = Library(site.library)
        self._node_layers: set[LayerSource] = set()
        self._image = Image("")
        self._layers: tuple[LayerSource, ...] = ()
        self._cold_copies: dict[str, tuple[LayerSource, ...]] = {}

    @abstractmethod
    def blobs_of(self, layer: Layer) -> tuple[Blob, ...]:
        """What the node fetches for `layer`. It is put in the store now, if it is not there."""

    def layers_of(self, image: Image) -> tuple[Layer, ...]:
        return image.layers

    def prepare(self, image: Image) -> None:
        """Fetches nothing: the first start does."""
        # overlayfs refuses a layer twice, and only its topmost place matters.
        layers = dict.fromkeys(reversed(self.layers_of(image)))
        if not 0 < len(layers) <= MOST_LAYERS:
            raise Unsupported(f"it needs an image of 1 to {MOST_LAYERS} layers, and this has {len(layers)}")
        sources = tuple(
            LayerSource(key_of(layer), tuple((*blob,) for blob in self.blobs_of(layer))) for layer in layers
        )
        settings = self._find_settings(self.layer_format)
        if settings != self._node_settings or len(self._node_layers.union(sources)) > MOST_LAYERS:
            self._stop_node()
            self._start_node(settings)
        self._image, self._layers = image, sources
        self._node_layers.update(sources)

    def describe(self) -> Description:
        return self._describe(f"Linux {os.uname().release}")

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

    def _obtain(self, name: str) -> Sandbox:
        return self._request(name)

    def _request(self, name: str, memory_ceiling: int | None = None) -> Sandbox:
        user = None if self.user_namespace else self._image.user  # which maps no user but root
        ids = (user.uid, user.gid, user.groups) if user else None
        layers = self._cold_copies.get(name, self._layers)
        start = Start(
            name, layers, self._image.variables, self._image.workdir, self._size(), memory_ceiling, ids
        )
        return Sandbox(self._channel, start, self._limits.group(name), self._writes)

    def _stop_node(self) -> None:
        with self._lock:
            self._node_layers.clear()
            self._cold_copies.clear()
        super()._stop_node()


def key_of(layer: Layer) -> str:
    return layer.digest.partition(":")[2][:KEY_DIGITS]
