"""Writes one layer as a plain tar."""

import io
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from workers.images.blobs import COPY_BYTES
from workers.images.image import User

WHITEOUT = ".wh."
"""An entry named .wh.NAME deletes NAME from the layers below."""
OPAQUE = ".wh..wh..opq"
"""An entry of this name hides all that the layers below hold in its folder."""

DEFAULT_PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

FIXED_TIME = 1_700_000_000
"""The time of every entry that we make up, so that the same input gives the same digest."""


@dataclass(frozen=True, slots=True)
class Contents:
    """An image before it is packed."""

    tars: list[Path]
    """Lowest first."""
    env: tuple[str, ...] = (DEFAULT_PATH,)
    workdir: str = "/"
    user_named: str = ""
    """The source's USER, which `normalize` resolves to `user`."""
    user: User | None = None


def new_entry(name: str, kind: bytes = tarfile.REGTYPE, mode: int = 0o644, link: str = "") -> tarfile.TarInfo:
    entry = tarfile.TarInfo(name)
    entry.type, entry.mode, entry.linkname, entry.mtime = kind, mode, link, FIXED_TIME
    return entry


def unpacked_bytes(tar: Path) -> int:
    with tarfile.open(tar, "r:") as archive:
        return sum(entry.size for entry in archive)


class LayerWriter:
    """Gives every entry its parent folders, so that no unpacker has to guess their owner and mode."""

    def __init__(self, archive: tarfile.TarFile) -> None:
        self.archive = archive
        self.names = set(archive.getnames())

    def add(self, entry: tarfile.TarInfo, content: IO[bytes] | None = None) -> None:
        parent = entry.name.rpartition("/")[0]
        if parent:
            self.add_folder(parent)
        self.names.add(entry.name)
        self.archive.addfile(entry, content)

    def add_folder(self, name: str, mode: int = 0o755) -> None:
        if name not in self.names:
            self.add(new_entry(name, tarfile.DIRTYPE, mode))

    def add_bytes(self, name: str, content: bytes, mode: int = 0o644) -> None:
        entry = new_entry(name, mode=mode)
        entry.size = len(content)
        self.add(entry, io.BytesIO(content))

    def add_symlink(self, name: str, target: str) -> None:
        self.add(new_entry(name, tarfile.SYMTYPE, 0o777, target))

    def add_host_file(self, name: str, path: Path) -> None:
        """It belongs to root and keeps its time, by which Python knows that a .pyc is current."""
        entry = self.archive.gettarinfo(path, name)
        entry.uid, entry.gid, entry.uname, entry.gname, entry.mtime = 0, 0, "", "", int(entry.mtime)
        entry.mode &= 0o777
        if entry.isreg():
            with path.open("rb") as content:
                self.add(entry, content)
        else:
            self.add(entry)


@contextmanager
def write_layer(path: Path) -> Iterator[LayerWriter]:
    """Adds to the tar at `path`, or starts one."""
    with tarfile.TarFile(path, "a", copybufsize=COPY_BYTES) as archive:
        yield LayerWriter(archive)
