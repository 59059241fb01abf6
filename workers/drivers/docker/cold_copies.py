"""Copies of an image that an engine must pull whole, although it holds the image."""

from workers.drivers.contract import Image, Site
from workers.drivers.docker.connection import Connection
from workers.drivers.docker.images import EngineImages
from workers.images.library import Library

_CONTAINERD_STORE = ["driver-type", "io.containerd.snapshotter.v1"]


def why_no_cold_copies(connection: Connection) -> str | None:
    """Docker's own image store knows a layer by all that lies below it. The others know it by its digest."""
    if connection.images.is_podman or _CONTAINERD_STORE in (connection.info.get("DriverStatus") or []):
        return "Podman and Docker's containerd image store never fetch a layer that they already have"
    return None


class ColdCopies:
    def __init__(self, site: Site) -> None:
        self._site, self._library = site, Library(site.library)
        self._copies: dict[str, Image] = {}

    def make(self, name: str, image: Image, images: EngineImages) -> None:
        self._copies[name] = self._library.with_new_base(image, name)
        images.adopt(self._site.reference(self._copies[name]))

    def reference(self, name: str) -> str | None:
        return self._site.reference(copy) if (copy := self._copies.get(name)) else None

    def remove(self, name: str, images: EngineImages) -> None:
        if copy := self._copies.pop(name, None):
            images.remove(self._site.reference(copy))
            self._library.discard_new_base(copy)
