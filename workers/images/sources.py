"""Turns what a user names (a folder, an archive or an image in an engine) into safe layers."""

import shutil
import tarfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from measurements.errors import InputError
from measurements.units import size
from workers.host.engines.client import connect, engine_errors, find_image
from workers.host.errors import DriverError
from workers.images.archive import DAMAGE, Files, decompressed, read_contents
from workers.images.blobs import COPY_BYTES
from workers.images.layer_tar import Contents
from workers.images.normalize import normalize
from workers.images.steps import Announce, silently

_ARCHIVE_SUFFIXES = (".tar", ".tgz", ".gz", ".zst", ".xz", ".bz2")


def read_source(source: str, scratch: Path, announce: Announce = silently, user: str = "") -> Contents:
    """A path that exists wins over an engine's image of the same name. `user` replaces the source's USER."""
    if not source:
        raise InputError("the source is empty; name an image, an archive or a folder")

    def with_user(found: Contents) -> Contents:
        return replace(found, user_named=user or found.user_named)

    try:
        return read_changed(source, with_user, scratch, announce)
    except InputError as error:
        raise InputError(f"cannot add {source!r}: {error}") from None


def read_changed(
    source: str, change: Callable[[Contents], Contents], scratch: Path, announce: Announce
) -> Contents:
    """A refusal gives the cause alone, and does not name the source."""
    try:
        return normalize(change(_read(source, scratch, announce)), scratch, announce)
    except InputError:  # it is a ValueError, but no damage
        raise
    except DAMAGE as error:
        raise InputError(f"it is damaged, cut short or not a tar archive ({error})") from None
    except OSError as error:
        raise InputError(str(error)) from None


def _read(source: str, scratch: Path, announce: Announce) -> Contents:
    path = Path(source)
    if path.is_dir():
        return _read_folder(path, scratch, announce)
    if path.exists():
        return _read_archive(path, scratch, announce)
    if source.startswith(("/", ".", "~")) or source.endswith(_ARCHIVE_SUFFIXES):
        raise InputError("there is no such file or folder")
    return _read_archive(_save_from_engine(source, scratch / "saved.tar", announce), scratch, announce)


def _read_folder(folder: Path, scratch: Path, announce: Announce) -> Contents:
    is_saved = (folder / "manifest.json").exists() and any(folder.glob("*/layer.tar"))
    if is_saved or (folder / "oci-layout").exists():
        return read_contents(Files(folder), scratch, announce)
    if scratch.resolve().is_relative_to(folder.resolve()):
        raise InputError("the folder contains envtax's own data folder")
    announce("Reading the folder")
    with tarfile.TarFile(scratch / "folder.tar", "w", copybufsize=COPY_BYTES) as tar:
        tar.add(folder.resolve(), ".")
    return Contents([scratch / "folder.tar"])


def _read_archive(path: Path, scratch: Path, announce: Announce) -> Contents:
    if not path.is_file():
        raise InputError("it is a pipe or a device; save it as a file first")
    with path.open("rb") as file:
        if (plain := decompressed(file)) is not file:
            announce(f"Decompressing the archive ({size(path.stat().st_size)})")
            path = scratch / "archive.tar"
            with path.open("wb") as copy:
                shutil.copyfileobj(plain, copy, COPY_BYTES)
    with tarfile.open(path, "r:") as tar:
        return read_contents(Files(tar), scratch, announce)


def _save_from_engine(reference: str, path: Path, announce: Announce) -> Path:
    announce("Copying the image from the engine")
    try:
        with closing(connect()) as engine, engine_errors(), path.open("wb") as file:
            image = find_image(engine, reference)
            if image is None:
                raise DriverError("the engine has no such image; pull it first")
            file.writelines(engine.get_image(image["Id"]))  # a name without a tag would save all its tags
    except DriverError as error:
        raise InputError(f"there is no such file or folder, and {error}") from None
    return path
