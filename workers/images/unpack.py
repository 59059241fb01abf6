"""Unpacks one of the library's layers into a folder that overlayfs can use as a lower layer.

The library has already refused any layer that writes outside its root. GNU tar is the second guard:
it refuses `..`, and makes links that lead out of the folder only after every file is written.
"""

import hashlib
import os
import stat
import subprocess
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

from isal import isal_zlib

from workers.host.errors import DriverError
from workers.images.blobs import IsalError
from workers.images.layer_tar import OPAQUE, WHITEOUT

READ_BYTES = 256 * 1024
"""Small enough to stay in the CPU's cache between hashing, inflating and writing."""

PIPE_BYTES = 1024 * 1024
"""The largest pipe that Linux gives any user. It lets inflating run ahead of tar."""

_GZIP_MAGIC = b"\x1f\x8b"
_GZIP_WINDOW = 16 + isal_zlib.MAX_WBITS


def unpack_layer(source: IO[bytes] | Path, folder: Path, digest: str = "") -> None:
    """Unpack a tar.gz or plain tar as it arrives, and check it against `digest` if one is given.

    Root keeps the files' owners; anyone else owns them all. After an error, discard `folder`.
    """
    _extract(source, folder, digest)
    _convert_whiteouts(folder)


def unpack_flat(sources: Iterable[Path], folder: Path) -> None:
    """Apply layers, lowest first, to one folder, which then holds what a sandbox would see."""
    folder.mkdir(parents=True, exist_ok=True)
    for source in sources:
        with tempfile.TemporaryDirectory(dir=folder.parent) as layer:
            _extract(source, Path(layer), "")
            _move_onto(Path(layer), folder)


def _move_onto(upper: Path, lower: Path) -> None:
    before = upper.stat()
    for folder in (upper, lower):
        folder.chmod(stat.S_IRWXU)
    names = [path.name for path in upper.iterdir()]
    hidden = [lower / name.removeprefix(WHITEOUT) for name in names if name.startswith(WHITEOUT)]
    for path in list(lower.iterdir()) if OPAQUE in names else hidden:
        _delete(path)
    for name in names:
        if name.startswith(WHITEOUT):
            continue
        if _is_folder(upper / name):
            if not _is_folder(lower / name):
                _delete(lower / name)
                (lower / name).mkdir()
            _move_onto(upper / name, lower / name)
        else:
            _delete(lower / name)
            (upper / name).rename(lower / name)
    os.chown(lower, before.st_uid, before.st_gid)
    lower.chmod(before.st_mode)
    os.utime(lower, ns=(before.st_atime_ns, before.st_mtime_ns))


def _is_folder(path: Path) -> bool:
    return not path.is_symlink() and path.is_dir()


def _delete(path: Path) -> None:
    if _is_folder(path):
        path.chmod(stat.S_IRWXU)
        for child in list(path.iterdir()):
            _delete(child)
        path.rmdir()
    else:
        path.unlink(missing_ok=True)


def _extract(source: IO[bytes] | Path, folder: Path, digest: str) -> None:
    if isinstance(source, Path):
        with source.open("rb") as file:
            _extract(file, folder, digest)
        return
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o755)
    command = ["tar", "--extract", "--file=-", "--preserve-permissions", "--numeric-owner", "--ignore-zeros"]
    with tempfile.TemporaryFile() as complaints:
        with subprocess.Popen(
            [*command, "--record-size=256K", "--read-full-records"],
            cwd=folder,
            env={"PATH": os.environ.get("PATH", os.defpath)},  # TAR_OPTIONS could lift tar's guards
            stdin=subprocess.PIPE,
            stderr=complaints,
            pipesize=PIPE_BYTES,
        ) as tar:
            assert tar.stdin
            with suppress(BrokenPipeError), tar.stdin:  # tar gave up, and says why below
                _feed(source, tar.stdin, digest)
        if tar.returncode:
            complaints.seek(0)
            raise DriverError(
                f"cannot unpack a layer: {complaints.readline().decode(errors='replace').strip()}"
            )


def _feed(source: IO[bytes], tar: IO[bytes], digest: str) -> None:
    seen = hashlib.sha256()
    block = source.read(READ_BYTES)
    inflater = isal_zlib.decompressobj(_GZIP_WINDOW) if block.startswith(_GZIP_MAGIC) else None
    while block:
        if digest:
            seen.update(block)
        try:
            tar.write(inflater.decompress(block) if inflater else block)
        except IsalError as error:
            raise DriverError(f"a layer is damaged: {error}") from None
        block = source.read(READ_BYTES)
    if inflater and not inflater.eof:
        raise DriverError("a layer ended early")
    if digest and digest != f"sha256:{seen.hexdigest()}":
        raise DriverError(f"a layer does not match its digest {digest}")


def _convert_whiteouts(root: Path) -> None:
    for folder, _, names in os.walk(root):
        if markers := [name for name in names if name.startswith(WHITEOUT)]:
            _convert_markers(Path(folder), markers)


def _convert_markers(folder: Path, markers: list[str]) -> None:
    before = folder.stat()
    folder.chmod(before.st_mode | stat.S_IWUSR)
    for marker in markers:
        (folder / marker).unlink()
        if marker == OPAQUE:
            # overlayfs reads the first in a user namespace and the second outside one.
            os.setxattr(folder, "user.overlay.opaque", b"y")
            with suppress(PermissionError):
                os.setxattr(folder, "trusted.overlay.opaque", b"y")
        else:
            os.mknod(folder / marker.removeprefix(WHITEOUT), stat.S_IFCHR, os.makedev(0, 0))
    folder.chmod(before.st_mode)
    os.utime(folder, ns=(before.st_atime_ns, before.st_mtime_ns))
