"""Brings layers onto the node when a starting sandbox finds them missing: all at once, and each once."""

import pickle
import socket
import subprocess
import tempfile
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from workers.lab import linux
from workers.lab.images.unpack import unpack_layer
from workers.lab.lazy_files import LazyFiles
from workers.lab.loop_device import loop_device
from workers.lab.namespaces.messages import (
    MESSAGE_BYTES,
    SCRATCH_FOLDER,
    UNPACKED_FOLDER,
    LayerSource,
    NodeSettings,
)
from workers.lab.store_client import StoreClient

LAYERS_AT_ONCE = 16  # enough to fill the link and the cores


class LayerFormat(Protocol):
    def __init__(self, store: str, folder: Path) -> None: ...

    def bring(self, layer: LayerSource) -> Path:
        """Returns a folder that shows the layer's files."""


class Unpacked:
    """The whole tar.gz is unpacked to disk as it arrives."""

    def __init__(self, store: str, folder: Path) -> None:
        self._client, self._folder = StoreClient(store), folder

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
        self._files = LazyFiles(store, folder)

    def bring(self, layer: LayerSource) -> Path:
        [packed] = layer.blobs
        target = _mount_point(layer)
        command = ["squashfuse_ll", "-o", "ro,allow_other", str(self._files.path(*packed)), str(target)]
        mounted = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
        if mounted.returncode:
            cause = mounted.stderr.decode(errors="replace").strip()
            raise OSError(f"could not mount {packed[0][:19]} from the store: {cause}")
        return target


FORMATS: dict[str, type[LayerFormat]] = {"tar": Unpacked, "erofs": LazyErofs, "squashfs": LazySquashfs}


def _mount_point(layer: LayerSource) -> Path:
    return Path(tempfile.mkdtemp(prefix=f"{layer.key}-", dir=Path.cwd()))


def serve(settings: NodeSettings, requests: socket.socket) -> None:
    """A layer is on the node once its key is a link, in the current folder, to its files."""
    layer_format = FORMATS[settings.layer_format](settings.store, Path(settings.folder))
    pool = ThreadPoolExecutor(LAYERS_AT_ONCE)
    jobs: dict[str, Future[None]] = {}

    def bring(layer: LayerSource) -> None:
        if not (link := Path(layer.key)).exists():
            link.unlink(missing_ok=True)
            link.symlink_to(layer_format.bring(layer))

    requests.send(b"+")
    while True:
        message, fds, _, _ = socket.recv_fds(requests, MESSAGE_BYTES, 1)
        if not message:
            return
        layers: list[LayerSource] = pickle.loads(message)
        for layer in reversed(layers):  # the base is the largest, so it goes first
            if layer.key not in jobs or jobs[layer.key].done():
                jobs[layer.key] = pool.submit(bring, layer)
        awaited = [jobs[layer.key] for layer in layers]
        threading.Thread(target=_answer, args=(awaited, socket.socket(fileno=fds[0]))).start()


def _answer(jobs: list[Future[None]], sandbox: socket.socket) -> None:
    error = next(filter(None, (job.exception() for job in jobs)), None)
    with sandbox, suppress(OSError):  # it may have been destroyed meanwhile
        sandbox.send(b"+" if error is None else str(error).encode(errors="replace"))
