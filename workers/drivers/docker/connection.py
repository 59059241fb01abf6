"""One backend's connection to its engine, made when it is first needed."""

import threading
from dataclasses import dataclass
from typing import Any

from docker import APIClient

from workers.drivers.contract import Site
from workers.drivers.docker.images import EngineImages
from workers.host.engines.client import connect
from workers.images.library import Library


@dataclass(frozen=True, slots=True)
class Connection:
    engine: APIClient
    images: EngineImages
    info: dict[str, Any]


class Connector:
    def __init__(self, host: str, site: Site) -> None:
        self._host, self._site = host, site
        self._lock = threading.Lock()
        self.current: Connection | None = None

    def __call__(self) -> Connection:
        with self._lock:
            if self.current is None:
                # After a deadline, a sandbox has two calls open: the one that hangs and its destroy.
                engine = connect(self._host, 2 * self._site.concurrency + 1)
                images = EngineImages(
                    engine, Library(self._site.library), self._site.folder / "pulled-images"
                )
                self.current = Connection(engine, images, engine.info())
            return self.current
