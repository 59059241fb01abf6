"""A user's file as UTF-8 text, once it is known to be within the limits."""

import codecs
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, TextIO

from measurements.errors import InputError
from measurements.formats.signatures import START_BYTES, refuse_binary

MEGABYTE = 1_000_000
# A file's rows are held in memory until all are known to be good. These admit an export of a million.
MAX_CSV_BYTES = 700 * MEGABYTE
MAX_CSV_LINES = 1_500_000

_SAVE_AS_UTF8 = 'save it as UTF-8 text ("CSV UTF-8" in a spreadsheet)'
# Some kinds of compression, such as Brotli, have no signature.
_UNPACK_OR_SAVE = f"{_SAVE_AS_UTF8}, or decompress it if it is compressed"


class SeveralDocuments(InputError):
    """JSON lines, where one document was expected."""


@contextmanager
def checked_text(file: IO[bytes]) -> Iterator[TextIO]:
    _check_kind(file)
    check_size(file, MAX_CSV_BYTES, "a file")
    _check_lines(file)
    text = io.TextIOWrapper(file, encoding="utf-8-sig", newline="")
    try:
        yield text
    except UnicodeDecodeError:
        raise InputError(f"this is not UTF-8; {_UNPACK_OR_SAVE}") from None
    finally:
        text.detach()


def check_size(file: IO[bytes], limit: int, kind: str) -> None:
    if (size := file.seek(0, io.SEEK_END)) > limit:
        raise InputError(f"{size:,} bytes is over the limit for {kind}, {limit // MEGABYTE} MB")


def _check_kind(file: IO[bytes]) -> None:
    file.seek(0)
    start = file.read(START_BYTES)
    refuse_binary(start)
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"this is UTF-16; {_SAVE_AS_UTF8}")


def _check_lines(file: IO[bytes]) -> None:
    """One quick pass, so that a file with too many lines is refused before any is parsed."""
    file.seek(0)
    lines = 0
    while block := file.read(MEGABYTE):
        if (at := block.find(b"\0")) >= 0:
            line = lines + block.count(b"\n", 0, at) + 1
            raise InputError(
                f"line {line}: there is a NUL byte, so this is not UTF-8 text; {_UNPACK_OR_SAVE}"
            )
        lines += block.count(b"\n") or block.count(b"\r")
        if lines > MAX_CSV_LINES:
            raise InputError(f"the file is over the limit of {MAX_CSV_LINES:,} lines; split it")
    file.seek(0)


def parse_json(content: bytes | str) -> Any:
    """With Python's own parser, since a Python program's JSON may hold NaN or half a surrogate pair."""
    try:
        return json.loads(content)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" and error.doc[error.pos] in "{[":
            raise SeveralDocuments(
                f"line {error.lineno}: a second JSON document begins here, but envtax expects one"
            ) from None
        raise InputError(
            f"line {error.lineno}: this is not valid JSON ({error.msg.removesuffix(' at')})"
        ) from None
    except UnicodeDecodeError:
        raise InputError(f"this is not UTF-8; {_UNPACK_OR_SAVE}") from None
    except (RecursionError, ValueError):
        raise InputError("the JSON is nested too deeply, or has a number that is too long") from None
