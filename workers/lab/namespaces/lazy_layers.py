"""Layers that are mounted at once, and read from the store when touched."""

import subprocess
import tempfile
from pathlib import Path

from workers.lab import linux
from workers.lab.lazy_files import LazyFiles
from workers.lab.loop_device import loop_device
from workers.lab.namespaces.messages import LayerSource
from workers.lab.store_client import StoreClient

SQUASHFS_CHUNK_BYTES = 64 * 1024  # about one compressed block: its tables lie scattered


class LazyErofs:
    """The metadata is fetched whole, and the kernel reads the data from a lazy file."""

    def __init__(self, store: str, folder: Path) -> None:
        self._client, self._files = StoreClient(store), LazyFiles(store, folder)

    def bring(self, layer: LayerSource) -> Path:
        metadata, data = layer.blobs
        target = _mount_point(layer)
        with tempfile.TemporaryFile(dir=".") as local, self._files.path(*data).open("rb") as lazy:
            local.write(self._client.read(metadata[0]))
            local.flush()
            with loop_device(local.fileno()) as metadata_device, loop_device(lazy.fileno()) as data_device:
                linux.mount(metadata_device, str(target), "erofs", linux.MS_RDONLY, f"device={data_device}")
        return target


class LazySquashfs:
    """squashfuse reads metadata and data alike from a lazy file."""

    def __init__(self, store: str, folder: Path) -> None:
        self._files = LazyFiles(store, folder, SQUASHFS_CHUNK_BYTES)

    def bring(self, layer: LayerSource) -> Path:
        [packed] = layer.blobs
        target = _mount_point(layer)
        command = ["squashfuse_ll", "-o", "ro,allow_other", str(self._files.path(*packed)), str(target)]
        mounted = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
        if mounted.returncode:
            cause = mounted.stderr.decode(errors="replace").strip()
            raise OSError(f"could not mount {packed[0][:19]} from the store: {cause}")
        return target


def _mount_point(layer: LayerSource) -> Path:
    return Path(tempfile.mkdtemp(prefix=f"{layer.key}-", dir=Path.cwd()))
