"""Tells compressed files, archives and other binary files by their first bytes, since names mislead."""

import re
from dataclasses import dataclass

from measurements.errors import InputError

# A tar's signature is the furthest in, and a workbook names its parts within the first few entries.
START_BYTES = 4096

_DECOMPRESS = "decompress it first"
_EXTRACT = "extract the file from it first"
_SAVE_SHEET = 'save the sheet as "CSV UTF-8"'
_EXPORT = "export its table as CSV"


@dataclass(frozen=True)
class Kind:
    name: str
    signature: bytes
    """A pattern for the start of the file."""
    remedy: str


GZIP = Kind("compressed with gzip", rb"\x1f\x8b", _DECOMPRESS)
BZIP2 = Kind("compressed with bzip2", rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", _DECOMPRESS)
XZ = Kind("compressed with xz", rb"\xfd7zXZ\0", _DECOMPRESS)
# The parallel compressor starts with a frame that readers skip.
ZSTD = Kind("compressed with zstd", rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", _DECOMPRESS)
TAR = Kind("a tar archive", rb".{257}ustar(\0|  \0)", _EXTRACT)

_KINDS = (
    # First, because a tar starts with the name of a file, which could look like any of the others.
    TAR,
    *(GZIP, BZIP2, XZ, ZSTD),
    Kind("compressed with LZ4", rb"\x04\x22\x4d\x18|\x02\x21\x4c\x18", _DECOMPRESS),
    Kind("compressed with LZMA", rb"\x5d\0\0", _DECOMPRESS),
    Kind("compressed with lzip", rb"LZIP\x01", _DECOMPRESS),
    Kind("compressed with Snappy", rb"\xff\x06\0\0sNaPpY", _DECOMPRESS),
    Kind("compressed with zlib", rb"\x78[\x01\x9c\xda]", _DECOMPRESS),
    Kind("compressed with Unix compress", rb"\x1f\x9d", _DECOMPRESS),
    Kind(
        "an Excel workbook or another Office file",
        rb"PK\x03\x04.*(\[Content_Types]\.xml|docProps/|xl/work(book|sheets))",
        _SAVE_SHEET,
    ),
    Kind("an OpenDocument spreadsheet", rb"PK\x03\x04.*opendocument\.spreadsheet", _SAVE_SHEET),
    Kind("a zip archive", rb"PK(\x03\x04|\x05\x06|\x07\x08)", _EXTRACT),
    Kind("a 7z archive", rb"7z\xbc\xaf\x27\x1c", _EXTRACT),
    Kind("a RAR archive", rb"Rar!\x1a\x07", _EXTRACT),
    Kind("an older or encrypted Office file", rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", _SAVE_SHEET),
    Kind("a Parquet file", rb"PAR1\x15", _EXPORT),
    Kind("an Arrow or Feather file", rb"ARROW1\0\0", _EXPORT),
    Kind("an SQLite database", rb"SQLite format 3\0", _EXPORT),
)


def kind_of(start: bytes) -> Kind | None:
    """None for text, and for a binary file of any other kind."""
    return next((kind for kind in _KINDS if re.match(kind.signature, start[:START_BYTES], re.DOTALL)), None)


def refuse_binary(start: bytes) -> None:
    if kind := kind_of(start):
        raise InputError(f"this is {kind.name}; {kind.remedy}")
