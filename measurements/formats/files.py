"""Import a file: check its size, tell its format from its content, read it and store it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import IO, TextIO

from measurements.errors import InputError
from measurements.formats.checks import parse
from measurements.formats.computesdk import read_computesdk
from measurements.formats.document import RunDocument, RunHeader
from measurements.formats.hyperfine import read_hyperfine
from measurements.formats.samples_import import read_samples_csv
from measurements.formats.storage import StoredRun, store_runs
from measurements.formats.text_file import MEGABYTE, check_size, checked_text, parse_json
from measurements.samples import Origin

# Real ones are under a megabyte, and JSON takes many times its size to parse.
MAX_JSON_BYTES = 10 * MEGABYTE


@dataclass(frozen=True)
class ImportOptions:
    """What a file does not say for itself."""

    metric: str = ""
    """What hyperfine timed."""
    backends: Sequence[str] = ()
    """Names for hyperfine's results, in order."""
    credit: str = ""
    """For runs whose file credits nobody."""
    spelled: Callable[[str], str] = str
    """How a refusal names `metric` or `backend`."""


def import_file(name: str, file: IO[bytes], options: ImportOptions) -> list[StoredRun]:
    """Store every run in the file, or none."""
    try:
        return store_runs(read_file(file, options), Origin.IMPORTED)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def read_file(file: IO[bytes], options: ImportOptions) -> list[RunDocument]:
    credit = parse(RunHeader, "option", {"credit": options.credit}).credit
    with checked_text(file) as text:
        start = text.read(4096).lstrip()
        if not start:
            raise InputError("the file is empty")
        if start.startswith("{"):
            check_size(file, MAX_JSON_BYTES, "JSON")
            documents = [_read_json(text, options)]
        else:
            documents = read_samples_csv(text)
    for document in documents:
        document.credit = document.credit or credit
    return documents


def _read_json(text: TextIO, options: ImportOptions) -> RunDocument:
    text.seek(0)
    content = parse_json(text.read())
    match content:
        case {"results": [{"provider": _}, *_]}:
            return read_computesdk(content)
        case {"results": [{"command": _} | {"times": _} | {"measurements": _}, *_]}:
            return read_hyperfine(content, options.metric, options.backends, options.spelled)
    raise InputError(
        "this JSON contains neither ComputeSDK results (by provider) nor hyperfine results (by command)"
    )
