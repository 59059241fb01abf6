"""Reads the one image in a `docker save` archive or an OCI layout, and checks its digests."""

import bz2
import hashlib
import lzma
import posixpath
import re
import shutil
import sys
import tarfile
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Annotated, Any, TypeVar

from isal import igzip
from pydantic import BaseModel, Field, StringConstraints, TypeAdapter, ValidationError

from measurements.errors import InputError
from measurements.formats.signatures import BZIP2, GZIP, START_BYTES, TAR, XZ, ZSTD, Kind, kind_of
from measurements.text import must
from workers.host.architecture import host_architecture
from workers.images.blobs import COPY_BYTES, DIGEST, IsalError, digest_of
from workers.images.layer_tar import DEFAULT_PATH, Contents
from workers.images.steps import Announce

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MOST_LAYERS = 125
"""Docker's own limit, so that every backend can stack the image."""

LARGEST_DOCUMENT = 8 * 1024 * 1024
"""Registries refuse a manifest of half this size."""

DEEPEST_INDEX = 4
"""An index of indexes is common. Nothing needs more than that."""

DAMAGE: tuple[type[Exception], ...] = (
    tarfile.TarError,
    EOFError,
    igzip.BadGzipFile,
    IsalError,
    lzma.LZMAError,
    zstd.ZstdError,
    ValueError,
    OverflowError,
)
"""What reading a broken or truncated file raises."""

_DECOMPRESSORS: dict[Kind, Callable[..., Any]] = {
    GZIP: igzip.open,
    ZSTD: zstd.open,
    XZ: lzma.open,
    BZIP2: bz2.open,
}
# An index or a manifest, and an image's configuration, in OCI's words and in Docker's.
_IMAGE_TYPE = re.compile(
    r"application/vnd\.(oci\.image\.(index|manifest|config)|docker\.(distribution\.manifest|container\.image))\."
)
_NAMED_BY_DIGEST = re.compile(r"(?:blobs/sha256/|sha256:)([0-9a-f]{64})|([0-9a-f]{64})\.json")

T = TypeVar("T")
_Digest = Annotated[str, StringConstraints(pattern=f"^{DIGEST.pattern}$"), must("be a SHA-256 digest")]
_Variable = Annotated[
    str, StringConstraints(pattern=r"^[^=\x00]+=[^\x00]*$"), must("have the form NAME=VALUE")
]


class _Platform(BaseModel):
    os: str = "linux"
    architecture: str = Field(default_factory=host_architecture)

    @property
    def runs_here(self) -> bool:
        return (self.os, self.architecture) == ("linux", host_architecture())

    def __str__(self) -> str:
        return repr(f"{self.os}/{self.architecture}")


class _Descriptor(BaseModel):
    digest: _Digest
    media_type: str = Field("", alias="mediaType")
    platform: _Platform = Field(default_factory=_Platform)

    @property
    def is_of_an_image(self) -> bool:
        """A layout may also hold signatures and other artifacts, which a reader must pass over."""
        return not self.media_type or bool(_IMAGE_TYPE.match(self.media_type))

    @property
    def path(self) -> str:
        return f"blobs/{self.digest.replace(':', '/')}"


class _ManifestOrIndex(BaseModel):
    manifests: list[_Descriptor] = []
    config: _Descriptor | None = None
    layers: list[_Descriptor] = []


class _Parts(BaseModel):
    """Where an image's files are, as the manifest.json of `docker save` gives it."""

    Config: str
    Layers: list[str]


class _Settings(BaseModel):
    Env: list[_Variable] | None = None
    WorkingDir: str | None = None
    User: str | None = None


class _RootFs(BaseModel):
    diff_ids: list[_Digest]


class _Config(_Platform):
    config: _Settings | None = None
    rootfs: _RootFs


class Files:
    """The files of an image, in a folder or in a tar that is never unpacked."""

    def __init__(self, source: Path | tarfile.TarFile) -> None:
        self._source = source
        self._members = {}
        if isinstance(source, tarfile.TarFile):
            for member in source:
                self._members[_inside_root(member.name)] = member
                if member.issym() or member.islnk():
                    folder = posixpath.dirname(member.name) if member.issym() else ""
                    _inside_root(posixpath.normpath(posixpath.join(folder, member.linkname)))

    def __contains__(self, name: str) -> bool:
        return (self._source / name).is_file() if isinstance(self._source, Path) else name in self._members

    def open(self, name: str) -> IO[bytes]:
        """Checks the file first, if its name is its digest."""
        name = _inside_root(name)
        if named := _NAMED_BY_DIGEST.fullmatch(name):
            with self._open(name) as file:
                seen = hashlib.file_digest(file, "sha256")  # type: ignore[call-overload]  # IO lacks readinto
            if seen.hexdigest() not in named.groups():
                raise InputError(f"{name!r} does not match its digest")
        return self._open(name)

    def document(self, name: str, kind: type[T]) -> T:
        with self.open(name) as file:
            text = file.read(LARGEST_DOCUMENT + 1)
        if len(text) > LARGEST_DOCUMENT:
            raise InputError(f"{name!r} is over {LARGEST_DOCUMENT >> 20} MiB, too large to describe an image")
        try:
            return TypeAdapter(kind).validate_json(text.decode("utf-8-sig", errors="replace"))
        except ValidationError as error:
            raise InputError.from_validation(repr(name), error) from None

    def _open(self, name: str) -> IO[bytes]:
        if name not in self:
            raise InputError(f"{name!r} is missing")
        if isinstance(self._source, Path):
            if not (self._source / name).resolve().is_relative_to(self._source.resolve()):
                raise InputError(f"{name!r} is a link that leads outside the archive's root")
            return (self._source / name).open("rb")
        try:
            file = self._source.extractfile(self._members[name])
        except (KeyError, RecursionError):
            file = None
        if file is None:
            raise InputError(f"{name!r} is not a file")
        return file


def _inside_root(name: str) -> str:
    path = PurePosixPath(name.lstrip("/"))
    if ".." in path.parts:
        raise InputError(f"{name[:200]!r} leads outside the archive's root")
    return str(path)


def decompressed(file: IO[bytes]) -> IO[bytes]:
    """`file` itself where it is not compressed. Its first bytes decide, since media types are often wrong."""
    kind = kind_of(file.read(START_BYTES))
    file.seek(0)
    if kind is None or kind is TAR:
        return file
    if kind not in _DECOMPRESSORS:
        raise InputError(
            f"it is {kind.name}, not a tar archive (plain, or compressed with gzip, zstd, xz or bzip2)"
        )
    plain: IO[bytes] = _DECOMPRESSORS[kind](file)
    return plain


def read_contents(files: Files, scratch: Path, announce: Announce) -> Contents:
    parts = _the_one_image(files)
    config = files.document(parts.Config, _Config)
    if not config.runs_here:
        raise InputError(f"the image is for {config}, and this machine needs {_Platform()}")
    if len(parts.Layers) > MOST_LAYERS:
        raise InputError(f"the image has {len(parts.Layers)} layers, and the limit is {MOST_LAYERS}")
    if len(parts.Layers) != len(config.rootfs.diff_ids):
        raise InputError("the image's manifest and its configuration list different numbers of layers")
    tars = []
    for number, (name, diff_id) in enumerate(zip(parts.Layers, config.rootfs.diff_ids, strict=True), 1):
        announce(f"Reading layer {number} of {len(parts.Layers)}")
        tars.append(scratch / f"layer-{number}.tar")
        with files.open(name) as file, tars[-1].open("wb") as tar:
            shutil.copyfileobj(decompressed(file), tar, COPY_BYTES)
        if digest_of(tars[-1]) != diff_id:
            raise InputError(f"layer {number} does not match its digest")
    settings = config.config or _Settings()
    env = settings.Env or []
    if not any(variable.startswith("PATH=") for variable in env):
        env = [DEFAULT_PATH, *env]
    workdir = posixpath.normpath("/" + (settings.WorkingDir or "").lstrip("/"))
    return Contents(tars, tuple(env), workdir, settings.User or "")


def _the_one_image(files: Files) -> _Parts:
    if "manifest.json" in files:
        found = files.document("manifest.json", list[_Parts])
    elif "index.json" in files:
        found = list(_images_in_index(files, "index.json", set()))
    else:
        raise InputError(
            "it has no manifest.json or index.json, so it is neither from `docker save` nor an OCI archive; "
            "if it contains a file system, unpack it and add the folder"
        )
    images = {parts.Config: parts for parts in found}
    if not images:
        raise InputError(f"it contains no image for {_Platform()}")
    if len(images) > 1:
        raise InputError(f"it contains {len(images)} images; save the one that you want by itself")
    return images.popitem()[1]


def _images_in_index(files: Files, name: str, seen: set[str], depth: int = 0) -> Iterator[_Parts]:
    if depth > DEEPEST_INDEX:
        raise InputError(f"its indexes are nested more than {DEEPEST_INDEX} deep")
    document = files.document(name, _ManifestOrIndex)
    if document.config and document.config.is_of_an_image:
        yield _Parts(Config=document.config.path, Layers=[layer.path for layer in document.layers])
    for manifest in document.manifests:
        if manifest.is_of_an_image and manifest.platform.runs_here and manifest.digest not in seen:
            seen.add(manifest.digest)
            # An inner index is one image in several variants, of which OCI says to take the first.
            yield from islice(_images_in_index(files, manifest.path, seen, depth + 1), 1)
