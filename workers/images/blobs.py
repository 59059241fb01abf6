"""A folder of files that are named by their digest."""

import hashlib
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

from isal import igzip, isal_zlib

from measurements.errors import InputError

DIGEST = re.compile(r"sha256:[0-9a-f]{64}")

COPY_BYTES = 1024 * 1024
"""Large enough that Python's cost for each block is lost in the copying."""

GZIP_LEVEL = 2
"""ISA-L's default: several times as fast as gzip's, for a slightly larger layer."""

_SCRATCH = "scratch-"

IsalError = cast(type[Exception], isal_zlib.error)  # its stubs call it an instance


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"


class Blobs:
    """A blob appears whole or not at all, so readers need no lock."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, digest: str) -> Path:
        if not DIGEST.fullmatch(digest):
            raise InputError(f"{digest!r} is not a SHA-256 digest")
        return self.folder / digest.replace(":", "/")

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A temporary folder on the blobs' file system, from which adding a file copies nothing."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=self.folder) as folder:
            yield Path(folder)

    def add(self, path: Path) -> str:
        digest = digest_of(path)
        self.path(digest).parent.mkdir(parents=True, exist_ok=True)
        with self.scratch() as scratch:
            Path(shutil.move(path, scratch / "blob")).replace(self.path(digest))
        return digest

    def add_bytes(self, content: bytes) -> str:
        with self.scratch() as scratch:
            (scratch / "blob").write_bytes(content)
            return self.add(scratch / "blob")

    def add_compressed(self, path: Path) -> str:
        """The same file always gives the same blob: the header holds no name and no time."""
        with self.scratch() as scratch:
            with (
                path.open("rb") as source,
                (scratch / "blob").open("wb") as file,
                igzip.IGzipFile("", "wb", GZIP_LEVEL, file, mtime=0) as packed,  # type: ignore[no-untyped-call]
            ):
                shutil.copyfileobj(source, packed, COPY_BYTES)
            return self.add(scratch / "blob")

    def size(self, digest: str) -> int:
        return self.path(digest).stat().st_size

    def remove(self, digest: str) -> None:
        self.path(digest).unlink(missing_ok=True)

    def keep_only(self, digests: set[str]) -> None:
        """Remove every other blob, and every scratch folder. Nobody else may be writing."""
        for path in set(self.folder.glob("sha256/*")) - set(map(self.path, digests)):
            path.unlink()
        for folder in list(self.folder.glob(f"{_SCRATCH}*")):
            with self.scratch() as doomed:  # which, unlike rmtree, also removes a layer's read-only folders
                folder.rename(doomed / folder.name)
