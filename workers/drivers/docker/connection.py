"""One backend's connection to its engine."""

from workers.drivers.contract import Site
from workers.drivers.docker.images import EngineImages
from workers.host.engines.client import connect
from workers.images.library import Library

_CONTAINERD_STORE = ["driver-type", "io.containerd.snapshotter.v1"]


class Connection:
    def __init__(self, host: str, site: Site) -> None:
        # After a deadline, a sandbox has two calls open: the one that hangs and its destroy.
        self.engine = connect(host, 2 * site.concurrency + 1)
        self.images = EngineImages(self.engine, Library(site.library), site.folder / "pulled-images")
        self.info = self.engine.info()

    def why_no_cold_copies(self) -> str | None:
        """Docker's own image store knows a layer by all that lies below it, and the others by its digest."""
        if self.images.is_podman or _CONTAINERD_STORE in (self.info.get("DriverStatus") or []):
            return "Podman and Docker's containerd image store never fetch a layer that they already have"
        return None
