"""Turns a layer into another format once, and keeps the result in the library for the store to serve."""

import json
import os
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from workers.host.errors import DriverError
from workers.images.image import Layer
from workers.images.library import Library
from workers.images.store_client import Blob
from workers.images.unpack import unpack_layer


@dataclass(frozen=True, slots=True)
class Conversion:
    blobs: tuple[Blob, ...]
    added_bytes: int
    """Zero if the library already had it."""


@dataclass(frozen=True, slots=True)
class Format:
    name: str
    build: Callable[[Path, Path], Sequence[Path]]
    """Given the unpacked layer and a scratch folder, it returns the files that it made there."""

    def convert(self, library: Library, layer: Layer, tar: Path | None = None) -> Conversion:
        """`tar` is the layer uncompressed, where the caller has it so. The result goes with the layer."""
        record = library.folder / self.name / f"{library.blob_path(layer.digest).name}.json"
        record.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(record.with_suffix(".lock")):
            if record.exists():
                blobs = tuple(Blob(*fields) for fields in json.loads(record.read_text()))
                if all(library.blob_path(blob.digest).exists() for blob in blobs):
                    return Conversion(blobs, 0)
            with library.blobs.scratch() as scratch:
                unpack_layer(tar or library.blob_path(layer.digest), scratch / "tree")
                files = self.build(scratch / "tree", scratch)
                digests = [library.blobs.add(file) for file in files]
                blobs = tuple(Blob(digest, library.blobs.size(digest)) for digest in digests)
                (scratch / "record").write_text(json.dumps(blobs))
                (scratch / "record").replace(record)
        return Conversion(blobs, sum(blob.size for blob in blobs))


def run_as_owner(*command: str | Path) -> None:
    """Run a tool on an unpacked layer. An ordinary user's files look like root's, and none is unreadable."""
    prefix = () if os.geteuid() == 0 else ("unshare", "--map-root-user")
    done = subprocess.run([*prefix, *command], stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        cause = (done.stderr or done.stdout).decode(errors="replace").strip().rpartition("\n")[2]
        raise DriverError(f"{command[0]} failed: {cause}")


def delete_as_owner(path: Path) -> None:
    if path.exists():
        run_as_owner("rm", "-rf", "--", path)
