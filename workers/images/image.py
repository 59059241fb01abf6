"""An image and its layers. Drivers import these from the contract."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Layer:
    digest: str
    """Of the tar.gz blob, as "sha256:...", by which the store serves it."""
    size: int
    unpacked_bytes: int


@dataclass(frozen=True, slots=True)
class User:
    name: str
    """As the image's USER gives it, such as "agent" or "1000:100"."""
    uid: int
    gid: int
    groups: tuple[int, ...]
    """All that it belongs to, with `gid`."""


@dataclass(frozen=True, slots=True)
class Image:
    """The files that a sandbox starts with. One with no layers is a name that only a remote backend knows."""

    name: str
    digest: str = ""
    """Of the OCI manifest."""
    layers: tuple[Layer, ...] = ()
    """Lowest first."""
    env: tuple[str, ...] = ()
    """Each as NAME=value."""
    workdir: str = "/"
    user: User | None = None
    """Who runs commands. None is root."""

    @property
    def variables(self) -> dict[str, str]:
        """With the HOME that a container engine would add."""
        return {"HOME": "/root"} | dict(entry.partition("=")[::2] for entry in self.env)

    @property
    def unpacked_bytes(self) -> int:
        return sum(layer.unpacked_bytes for layer in self.layers)
