"""The files that a suite copies into its sandboxes: as its text names them, and as a run carries them."""

import os
import stat
from base64 import b64decode, b64encode
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Final, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, TypeAdapter, ValidationInfo

from workers.probes.suites.settings import TomlTable

# For each scenario. A run's row holds them, and every trial copies them through commands.
MOST_FILE_BYTES = 4 * 1024 * 1024
MOST_FILES = 500
LONGEST_PATH = 1000
BEFORE_VERIFIER: Final = "verifier"


def _moment(before: object) -> object:
    if before != BEFORE_VERIFIER and not (type(before) is int and before >= 1):
        raise ValueError(f'must be a step\'s number, counted from 1, or "{BEFORE_VERIFIER}"')
    return before


def _plain_path(path: str) -> str:
    if not (0 < len(path) <= LONGEST_PATH and path.isprintable()):
        raise ValueError(f"must be a path of 1 to {LONGEST_PATH:,} printable characters")
    if "\\" in path or path.startswith("~"):
        raise ValueError("must have / between its parts, and cannot start with ~")
    return path


Moment = int | Literal["verifier"]
_Path = Annotated[str, AfterValidator(_plain_path)]


class CopiedFile(TomlTable):
    """Where it was read from is left out, so that only what reaches the sandbox sets results apart."""

    before: Moment
    target: str
    executable: bool
    base64: str = Field(repr=False)

    @property
    def content(self) -> bytes:
        return b64decode(self.base64)


class _Entry(TomlTable):
    """A file or a folder, as a suite's text names it."""

    source: _Path
    target: _Path | None = None
    before: Annotated[Moment, PlainValidator(_moment)]


def _read(entries: Any, info: ValidationInfo) -> Any:
    """`load_suite` gives the suite's folder as the context. Without one, the files have been read already."""
    return entries if info.context is None else read_files(entries, info.context) or None


def read_files(entries: object, folder: Path) -> list[CopiedFile]:
    """`entries` are as in a suite's text. Raises ValueError."""
    files: dict[tuple[str, str], CopiedFile] = {}
    room = MOST_FILE_BYTES
    for entry in TypeAdapter(list[_Entry]).validate_python(entries):
        try:
            for path, target in _files_of(entry, folder):
                with path.open("rb") as file:
                    content = file.read(room + 1)
                if (room := room - len(content)) < 0:
                    raise ValueError(
                        f"together they are larger than the limit of {MOST_FILE_BYTES >> 20} MiB"
                    )
                if len(files) == MOST_FILES:
                    raise ValueError(f"there are more than the limit of {MOST_FILES} files")
                if (key := (str(entry.before), target)) in files:
                    raise ValueError(f"two files are copied to {target!r} at the same point")
                files[key] = CopiedFile(
                    before=entry.before,
                    target=target,
                    executable=bool(path.stat().st_mode & stat.S_IXUSR),
                    base64=b64encode(content).decode(),
                )
        except OSError as error:
            raise ValueError(f"cannot read {str(error.filename)!r}: {error.strerror}") from None
    return [files[key] for key in sorted(files)]


def _files_of(entry: _Entry, folder: Path) -> Iterator[tuple[Path, str]]:
    if Path(entry.source).is_absolute():
        raise ValueError(f"the source {entry.source!r} must be relative to the suite file")
    source, named = folder / entry.source, entry.target or entry.source
    target = PurePosixPath(named)
    if ".." in target.parts:
        raise ValueError(f"give {entry.source!r} a `target` with no .. in it")
    if not source.is_dir() and (named.endswith("/") or not target.name):
        target /= source.name
    is_empty = True
    for path in _walk(source):
        is_empty = False
        if not stat.S_ISREG(path.stat().st_mode):
            raise ValueError(f"{str(path)!r} is a pipe, a device or a link to a folder, and cannot be copied")
        inside = str(target / path.relative_to(source))
        if not (len(inside) <= LONGEST_PATH and inside.isprintable()):
            raise ValueError(f"the name of {str(path)!r} is too long or not printable")
        yield path, inside
    if is_empty:
        raise ValueError(f"the folder {entry.source!r} contains no files")


def _walk(source: Path) -> Iterator[Path]:
    if not source.is_dir():
        yield source
        return
    with os.scandir(source) as found:
        for each in found:
            yield from _walk(Path(each)) if each.is_dir(follow_symlinks=False) else [Path(each)]


CopiedFiles = Annotated[list[CopiedFile] | None, BeforeValidator(_read)]
