"""Layers that are downloaded whole."""

import tempfile
from pathlib import Path

from workers.drivers.reference.namespaces.messages import SCRATCH_FOLDER, UNPACKED_FOLDER, LayerSource
from workers.host import linux
from workers.images.store_client import StoreClient
from workers.images.unpack import unpack_layer

ORDINARY_USER = 1000  # any number but 0


class Unpacked:
    """The whole tar.gz is unpacked to disk as it arrives."""

    def __init__(self, store: str, folder: Path) -> None:
        self._client, self._folder = StoreClient(store), folder
        self._client.connect()
        if linux.is_only_user():
            linux.appear_as_user(ORDINARY_USER)  # or tar would fail to restore owners that do not exist here

    def bring(self, layer: LayerSource) -> Path:
        [(digest, _)] = layer.blobs
        unpacked = self._folder / UNPACKED_FOLDER / layer.key
        if not unpacked.exists():
            for folder in (UNPACKED_FOLDER, SCRATCH_FOLDER):
                (self._folder / folder).mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self._folder / SCRATCH_FOLDER) as scratch:
                with self._client.open(digest) as stream:
                    unpack_layer(stream, Path(scratch, "tree"), digest)
                Path(scratch, "tree").rename(unpacked)
        return unpacked

    def remove(self, layer: LayerSource, folder: Path) -> None:
        """The driver deletes the files, since only it may act as their owner."""
