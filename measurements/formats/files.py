"""Import a file: check its size, tell its format from its content, read it and store it."""

import codecs
import io
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO, TextIO

from measurements.errors import InputError
from measurements.formats.checks import parse
from measurements.formats.computesdk import read_computesdk
from measurements.formats.document import RunDocument, RunHeader
from measurements.formats.hyperfine import read_hyperfine
from measurements.formats.samples_import import read_samples_csv
from measurements.formats.signatures import START_BYTES, refuse_binary
from measurements.formats.storage import StoredRun, store_runs
from measurements.samples import Origin

MEGABYTE = 1_000_000
# A file's samples are held in memory until all are known to be good. These admit an export of a million.
MAX_CSV_BYTES = 700 * MEGABYTE
MAX_CSV_LINES = 1_500_000
# Real ones are under a megabyte, and JSON takes many times its size to parse.
MAX_JSON_BYTES = 10 * MEGABYTE

_SAVE_AS_UTF8 = 'save it as UTF-8 text ("CSV UTF-8" in a spreadsheet)'
# Some kinds of compression, such as Brotli, have no signature.
_UNPACK_OR_SAVE = f"{_SAVE_AS_UTF8}, or decompress it if it is compressed"


@dataclass(frozen=True)
class ImportOptions:
    """What a file does not say for itself."""

    metric: str = ""
    """What hyperfine timed."""
    backends: Sequence[str] = ()
    """Names for hyperfine's results, in order."""
    credit: str = ""
    """For runs whose file credits nobody."""


def import_file(name: str, file: IO[bytes], options: ImportOptions) -> list[StoredRun]:
    """Store every run in the file, or none."""
    try:
        return store_runs(read_file(file, options), Origin.IMPORTED)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def read_file(file: IO[bytes], options: ImportOptions) -> list[RunDocument]:
    credit = parse(RunHeader, "option", {"credit": options.credit}).credit
    _check_kind(file)
    size = file.seek(0, io.SEEK_END)
    _check_size(size, MAX_CSV_BYTES, "a file")
    _check_lines(file)
    text = io.TextIOWrapper(file, encoding="utf-8-sig", newline="")
    try:
        start = text.read(4096).lstrip()
        if not start:
            raise InputError("the file is empty")
        if start.startswith("{"):
            _check_size(size, MAX_JSON_BYTES, "JSON")
            documents = [_read_json(text, options)]
        else:
            documents = read_samples_csv(text)
    except UnicodeDecodeError:
        raise InputError(f"this is not UTF-8; {_UNPACK_OR_SAVE}") from None
    finally:
        text.detach()
    for document in documents:
        document.credit = document.credit or credit
    return documents


def _check_kind(file: IO[bytes]) -> None:
    file.seek(0)
    start = file.read(START_BYTES)
    refuse_binary(start)
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"this is UTF-16; {_SAVE_AS_UTF8}")


def _check_size(size: int, limit: int, kind: str) -> None:
    if size > limit:
        raise InputError(f"{size:,} bytes is over the limit for {kind}, {limit // MEGABYTE} MB")


def _check_lines(file: IO[bytes]) -> None:
    """One quick pass, so that a file with too many lines is refused before any is parsed."""
    file.seek(0)
    lines = 0
    while block := file.read(MEGABYTE):
        if (at := block.find(b"\0")) >= 0:
            line = lines + block.count(b"\n", 0, at) + 1
            raise InputError(f"line {line}: a NUL byte, so this is not UTF-8 text; {_UNPACK_OR_SAVE}")
        lines += block.count(b"\n") or block.count(b"\r")
        if lines > MAX_CSV_LINES:
            raise InputError(f"the file is over the limit of {MAX_CSV_LINES:,} lines; split it by run")
    file.seek(0)


def _read_json(text: TextIO, options: ImportOptions) -> RunDocument:
    text.seek(0)
    whole = text.read()
    try:
        content = json.loads(whole)
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}: this is not valid JSON ({error.msg})") from None
    except (RecursionError, ValueError):
        raise InputError("the JSON is nested too deeply, or has a number that is too long") from None
    match content:
        case {"results": [{"provider": _}, *_]}:
            return read_computesdk(content)
        case {"results": [{"command": _} | {"times": _} | {"measurements": _}, *_]}:
            return read_hyperfine(content, options.metric, options.backends)
    raise InputError("this JSON has no results of ComputeSDK (by provider) or of hyperfine (by command)")
