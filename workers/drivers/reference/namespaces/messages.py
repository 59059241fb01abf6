"""What a driver tells its node. Both ends are ours and the channel is private, so messages are pickles."""

from typing import NamedTuple

from workers.host.cgroups import Size
from workers.host.hierarchies import Hierarchies

MESSAGE_BYTES = 200 * 1024  # just under a Unix socket's default buffer
UNPACKED_FOLDER, SCRATCH_FOLDER, WRITES_FOLDER = "layers", "scratch", "writes"  # in the backend's folder
SHELL_ARGUMENTS = ("sh", "-s", "envtax-sandbox")
"""A resident shell's arguments are these and its sandbox's name, by which anyone can find it."""


class NodeSettings(NamedTuple):
    store: str
    folder: str
    prefix: str
    layer_format: str
    """A `layer_server.LayerFormat`, as module:class, so that a node imports no other.

    Blank where a tool makes each sandbox's root.
    """
    user_namespace: bool
    cgroups: Hierarchies
    writes: str
    """The folder for the sandboxes' writable layers. Blank keeps them in memory."""


class LayerSource(NamedTuple):
    key: str
    """A short name for the layer, because all of an overlay's options must fit in one page."""
    blobs: tuple[tuple[str, int], ...]
    """Each as its digest and size. Unpickling a `Blob` would make the launcher import an HTTP client."""
    copy: str = ""
    """The key again, where one sandbox must fetch the layer for itself."""


class RemoveCopies(NamedTuple):
    layers: tuple[LayerSource, ...]


class Start(NamedTuple):
    name: str
    layers: tuple[LayerSource, ...]
    """Topmost first, as overlayfs lists them."""
    env: dict[str, str]
    workdir: str
    size: Size
    memory_ceiling: int | None
    """Set if the quota is elastic."""
    ids: tuple[int, int, tuple[int, ...]] | None = None
    """The user, group and all the groups that commands run as. None stays root."""


class StartTool(NamedTuple):
    """Asks for a sandbox that a program such as bwrap makes, and in which it runs the resident shell."""

    name: str
    size: Size
    command: tuple[str, ...]


class Bounds(NamedTuple):
    """Tells the quota controller of a new sandbox, whose quota starts at `least`."""

    name: str
    least: Size
    most: Size
