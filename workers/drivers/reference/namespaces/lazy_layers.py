"""Layers that are mounted at once, and read from the store when touched."""

import gzip
import os
import shutil
import struct
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE

from workers.drivers.reference.namespaces.messages import LayerSource
from workers.host import linux
from workers.host.loop_device import loop_device
from workers.images.lazy_files import LazyFiles
from workers.images.store_client import StoreClient

SQUASHFS_CHUNK_BYTES = 64 * 1024  # about one compressed block: its tables lie scattered
SQUASHFS_AHEAD_BYTES = 256 * 1024  # keeps the link busy while squashfuse unpacks a block
TABLE_BYTES_AHEAD = 256 * 1024  # about what the link carries while squashfuse starts
_SUPERBLOCK = struct.Struct("<40xQ16xQ")  # bytes_used and inode_table_start


class _Mounted:
    _files: LazyFiles

    def remove(self, layer: LayerSource, folder: Path) -> None:
        linux.unmount(str(folder))
        folder.rmdir()  # which also detaches it from the sandboxes that started meanwhile
        self._files.forget(layer.copy)


class LazyErofs(_Mounted):
    """The metadata is fetched whole, and the kernel reads the data from a lazy file."""

    def __init__(self, store: str, folder: Path) -> None:
        self._client, self._files = StoreClient(store), LazyFiles(store, folder)
        self._client.connect()

    def bring(self, layer: LayerSource) -> Path:
        metadata, data = layer.blobs
        target = _mount_point(layer)
        with tempfile.TemporaryFile(dir=".") as local, self._files.path(*data, layer.copy).open("rb") as lazy:
            with self._client.open(metadata[0]) as packed, gzip.open(packed) as unpacked:
                shutil.copyfileobj(unpacked, local)
            local.flush()
            # Doubles the kernel's read-ahead, to a chunk: fewer and larger reads pass through FUSE.
            os.posix_fadvise(lazy.fileno(), 0, 0, os.POSIX_FADV_SEQUENTIAL)
            with loop_device(local.fileno()) as metadata_device, loop_device(lazy.fileno()) as data_device:
                linux.mount(metadata_device, str(target), "erofs", linux.MS_RDONLY, f"device={data_device}")
        return target


class LazySquashfs(_Mounted):
    """squashfuse reads metadata and data alike from a lazy file."""

    def __init__(self, store: str, folder: Path) -> None:
        self._files = LazyFiles(store, folder, SQUASHFS_CHUNK_BYTES, SQUASHFS_AHEAD_BYTES)

    def bring(self, layer: LayerSource) -> Path:
        [packed] = layer.blobs
        target = _mount_point(layer)
        lazy = self._files.path(*packed, layer.copy)
        command = ["squashfuse_ll", "-o", "ro,allow_other", str(lazy), str(target)]
        with subprocess.Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=PIPE) as mounting:
            with suppress(OSError):  # squashfuse meets the same fault, and reports it
                _read_tables(lazy)
            cause = mounting.communicate()[1].decode(errors="replace").strip()
        if mounting.returncode:
            raise OSError(f"could not mount {packed[0][:19]} from the store: {cause}")
        return target


def _read_tables(squashfs: Path) -> None:
    """The inodes and folders lie at the end. squashfuse would ask for them a round trip at a time."""
    with squashfs.open("rb", buffering=0) as file:
        end, start = _SUPERBLOCK.unpack(file.read(_SUPERBLOCK.size))
        start = max(start, end - TABLE_BYTES_AHEAD)
        os.posix_fadvise(file.fileno(), start, end - start, os.POSIX_FADV_WILLNEED)


def _mount_point(layer: LayerSource) -> Path:
    return Path(tempfile.mkdtemp(prefix=f"{layer.key}-", dir=Path.cwd()))
