"""Unpacks an archive of logs into a scratch folder, within limits."""

import bz2
import gzip
import lzma
import shutil
import stat
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO, Any

from measurements.errors import InputError
from measurements.formats.checks import quote
from measurements.formats.signatures import BZIP2, GZIP, START_BYTES, TAR, XZ, ZSTD, Kind, kind_of
from measurements.formats.text_file import MEGABYTE
from measurements.jobs.scratch import scratch_folder

# Inspect compresses the files in its zips with zstd.
if sys.version_info >= (3, 14):
    import tarfile
    import zipfile

    from compression import zstd
else:
    from backports import zstd
    from backports.zstd import tarfile, zipfile

ZipFile = zipfile.ZipFile

MAX_UNPACKED_BYTES = 2000 * MEGABYTE
# Logs shrink to about a tenth. An archive that is made to fill a disk shrinks to a thousandth.
MOST_TIMES_LARGER, ALWAYS_ALLOWED_BYTES = 200, 200 * MEGABYTE
MOST_ENTRIES = 500_000
DAMAGE = (
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, zstd.ZstdError),
    # The last two are a zip's password and its unknown compression.
    *(EOFError, OSError, UnicodeError, RuntimeError, NotImplementedError),
)

_DECOMPRESSORS: dict[Kind, Callable[[Path], Any]] = {
    GZIP: gzip.open,
    BZIP2: bz2.open,
    XZ: lzma.open,
    ZSTD: zstd.open,
}
ZIP_START = b"PK"


def is_archive(start: bytes) -> bool:
    return kind_of(start) in (TAR, *_DECOMPRESSORS)


def require_within_limit(unpacked_bytes: int, limit: int) -> None:
    if unpacked_bytes > (limit := max(limit, ALWAYS_ALLOWED_BYTES)):
        raise InputError(
            f"it unpacks to more than {limit // MEGABYTE:,} MB, the limit for an archive of its size; "
            "unpack it yourself, and audit the folder"
        )


@contextmanager
def unpacked(path: Path, start: bytes) -> Iterator[Path]:
    """A zip, a tar, or one compressed file. Links are left out."""
    with scratch_folder() as folder:
        target = _Target(folder, min(MAX_UNPACKED_BYTES, MOST_TIMES_LARGER * path.stat().st_size))
        try:
            kind = kind_of(start)
            if kind is TAR or kind in _DECOMPRESSORS:
                with _DECOMPRESSORS[kind](path) if kind is not TAR else path.open("rb") as stream:
                    is_tar = kind_of(stream.read(START_BYTES)) is TAR
                    stream.seek(0)
                    if is_tar:
                        _untar(stream, target)
                    else:
                        _decompress(stream, path.stem, target)
            else:
                _unzip(path, target)
        except DAMAGE as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"it cannot be unpacked ({cause})") from None
        yield target.folder


class _Target:
    def __init__(self, folder: Path, limit: int) -> None:
        self.folder, self.limit = folder, limit
        self._bytes = self._entries = 0

    def admit(self, name: str, size: int) -> Path:
        """Call it before the entry is read."""
        parts = PurePosixPath(name.replace("\\", "/"))
        if parts.is_absolute() or ".." in parts.parts or PureWindowsPath(name).is_absolute() or "\0" in name:
            raise InputError(f"its entry {quote(name)} would be unpacked outside its folder")
        self._entries += 1
        if self._entries > MOST_ENTRIES:
            raise InputError(f"it has more than the limit of {MOST_ENTRIES:,} entries")
        self._bytes += size
        require_within_limit(self._bytes, self.limit)
        return self.folder / parts


def _write(source: IO[bytes], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with source, path.open("wb") as file:
        shutil.copyfileobj(source, file)


def _untar(stream: IO[bytes], target: _Target) -> None:
    with tarfile.open(fileobj=_Counted(stream, target), mode="r|") as archive:  # type: ignore[call-overload]
        for entry in archive:
            path = target.admit(entry.name, entry.size)
            if entry.isfile():
                _write(archive.extractfile(entry), path)


class _Counted:
    """A tar's long names are read whole before any entry is seen, so the stream itself has the limit too."""

    def __init__(self, stream: IO[bytes], target: _Target) -> None:
        self._stream, self._limit = stream, target.limit

    def read(self, size: int = MEGABYTE, /) -> bytes:
        require_within_limit(self._stream.tell(), self._limit)
        return self._stream.read(size)


def _decompress(stream: IO[bytes], name: str, target: _Target) -> None:
    with target.admit(name, 0).open("wb") as file:
        shutil.copyfileobj(_Counted(stream, target), file)


def _unzip(path: Path, target: _Target) -> None:
    with ZipFile(path) as archive:
        entries = [(entry, target.admit(entry.filename, entry.file_size)) for entry in archive.infolist()]
        for entry, place in entries:
            if not (entry.is_dir() or stat.S_ISLNK(entry.external_attr >> 16)):
                _write(archive.open(entry), place)
