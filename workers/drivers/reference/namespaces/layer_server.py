"""Brings layers onto the node when a starting sandbox finds them missing: all at once, and each once."""

import pickle
import pkgutil
import socket
import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from workers.drivers.reference.namespaces.messages import (
    MESSAGE_BYTES,
    LayerSource,
    NodeSettings,
    RemoveCopies,
)

LAYERS_AT_ONCE = 16  # enough to fill the link and the cores


class LayerFormat(Protocol):
    def __init__(self, store: str, folder: Path) -> None: ...

    def bring(self, layer: LayerSource) -> Path:
        """Returns a folder that shows the layer's files."""

    def remove(self, layer: LayerSource, folder: Path) -> None:
        """Of a copy. `folder` is what `bring` returned."""


def serve(settings: NodeSettings, requests: socket.socket) -> None:
    """A layer is on the node once its key is a link, in the current folder, to its files."""
    layer_format: LayerFormat = pkgutil.resolve_name(settings.layer_format)(
        settings.store, Path(settings.folder)
    )
    pool = ThreadPoolExecutor(LAYERS_AT_ONCE)
    jobs: dict[str, Future[None]] = {}

    def bring(layer: LayerSource) -> None:
        if not (link := Path(layer.key)).exists():
            link.unlink(missing_ok=True)
            link.symlink_to(layer_format.bring(layer))

    def remove(layer: LayerSource, arrival: list[Future[None]]) -> None:
        wait(arrival)  # its sandbox may have been destroyed at a deadline
        if (link := Path(layer.key)).is_symlink():
            layer_format.remove(layer, link.readlink())
            link.unlink()

    requests.send(b"+")
    while True:
        message, fds, _, _ = socket.recv_fds(requests, MESSAGE_BYTES, 1)
        if not message:
            return
        request: list[LayerSource] | RemoveCopies = pickle.loads(message)
        if isinstance(request, RemoveCopies):
            awaited = [
                pool.submit(remove, layer, [jobs.pop(layer.key)] if layer.key in jobs else [])
                for layer in request.layers
            ]
        else:
            for layer in reversed(request):  # the base is the largest, so it goes first
                if layer.key not in jobs or jobs[layer.key].done():
                    jobs[layer.key] = pool.submit(bring, layer)
            awaited = [jobs[layer.key] for layer in request]
        threading.Thread(target=_answer, args=(awaited, socket.socket(fileno=fds[0]))).start()


def _answer(jobs: list[Future[None]], asker: socket.socket) -> None:
    error = next(filter(None, (job.exception() for job in jobs)), None)
    with asker, suppress(OSError):  # a sandbox may have been destroyed meanwhile
        asker.send(b"+" if error is None else str(error).encode(errors="replace"))
