"""A CSV that a trainer may still be writing, and whose last row may be half there."""

import codecs
import csv
import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from measurements.errors import InputError
from measurements.formats.csv_table import DELIMITERS, CsvTable, UnclosedQuote
from measurements.formats.text_file import checked_text
from measurements.jobs.readers.spans.columns import COLUMNS, REQUIRED, ROW_PHASES

# A time that is cut after these has lost under a microsecond.
ENOUGH_DECIMALS = 6

_LOOKS_LIKE_A_ROW = re.compile(rf"(^|[{DELIMITERS}])({'|'.join(ROW_PHASES)})[{DELIMITERS}]", re.IGNORECASE)
_DECIMALS = re.compile(r"[.,](\d*)$")
# Seconds since 1970 have no room for another digit, and neither has a time of day.
_WHOLE_SECONDS = re.compile(r"^[1-9]\d{9}$|:\d\d:\d\d$")
_ZONE = re.compile(r"(Z|UTC|GMT|[-+]\d\d:?\d\d|[AP]M)$", re.IGNORECASE)


@contextmanager
def growing_table(path: Path) -> Iterator["GrowingTable"]:
    """Of the file as it is now, since the rows are read more than once."""
    try:
        with path.open("rb", buffering=0) as file:
            size = file.seek(0, os.SEEK_END)
            end = os.pread(file.fileno(), 3, max(0, size - 3))
            half_character = len(end) - codecs.utf_8_decode(end, "ignore")[1]
            with checked_text(io.BufferedReader(_Start(file, size - half_character))) as text:
                yield GrowingTable(text, end[: len(end) - half_character], bool(half_character))
    except OSError as error:
        raise InputError(str(error.strerror)) from None


class _Start(io.RawIOBase):
    """The first `size` bytes of a file."""

    def __init__(self, file: io.FileIO, size: int) -> None:
        self._file, self._size = file, size

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        return (
            self._file.seek(self._size + offset) if whence == os.SEEK_END else self._file.seek(offset, whence)
        )

    def readinto(self, buffer: Any, /) -> int | None:
        return self._file.readinto(memoryview(buffer)[: max(0, self._size - self._file.tell())])


class GrowingTable(CsvTable):
    def __init__(self, text: TextIO, last_bytes: bytes, is_cut: bool) -> None:
        super().__init__(text, COLUMNS, REQUIRED, decimals=("start", "end", "reward"))
        self.unfinished: int | None = None
        """The line of a last row that may be half written. `rows` leaves it out."""
        self.unended: int | None = None
        """The line of a last row that has no line end."""
        if last_bytes.endswith((b"\r", b"\n")) and not is_cut:
            return
        last = max((self.line for _ in self.rows()), default=None)
        if self.unfinished:
            return
        written = self._from(last) if last else "\n"
        if written.rstrip(f" {DELIMITERS}").endswith(("\r", "\n")):
            self.unfinished = self.line if is_cut else None
            return
        self.unended = self.unfinished = last
        if not is_cut and self._is_whole(written):
            self.unfinished = None

    def rows(self) -> Iterator[list[str]]:
        try:
            for row in super().rows():
                if self.line == self.unfinished:
                    return
                yield row
        except UnclosedQuote:
            # A stray quote swallows the rows below it. A command that was cut has none there.
            if any(map(_LOOKS_LIKE_A_ROW.search, self._from(self.line).splitlines()[1:])):
                raise
            self.unfinished = self.line

    def _from(self, line: int) -> str:
        self.text.seek(0)
        return "".join(islice(self.text, line - 1, None))

    def _is_whole(self, written: str) -> bool:
        """Whether the rows above it show that nothing is missing from its end."""
        cells = next(csv.reader([written], delimiter=self.delimiter, skipinitialspace=True))
        at, phase_at = len(cells) - 1, self.header.index("phase")
        if at >= len(self.header):
            return True
        if at < max(map(self.header.index, REQUIRED)):
            return False
        phase, last = cells[phase_at].strip().lower(), cells[at].strip()
        values, ends_alike = set(), set()
        for row in self.rows():
            if self.header[at] != "command" and not self.repeats_header(row):
                values.add(_form_of_time(row[at]) if self.header[at] in ("start", "end") else row[at].strip())
            if row[phase_at].strip().lower() == phase:
                ends_alike.add(not "".join(row[at + bool(last) :]).strip())
        missing = set(self.header[at + bool(last) :]).intersection(COLUMNS)
        if missing and not (any(ends_alike) if ends_alike else phase != "exec"):
            return False
        is_quoted = written.endswith('"') and not cells[at].endswith('"')
        return not last or is_quoted or _is_whole_value(self.header[at], last, values)


def _is_whole_value(column: str, value: str, above: set[Any]) -> bool:
    """`above` has the column's other values, or their forms if they are times."""
    match column:
        case "start" | "end":
            has_zone, decimals = _form_of_time(value)
            has_all_digits = decimals > 0 or bool(_WHOLE_SECONDS.search(value))
            return has_zone or (has_all_digits and (False, decimals) >= max(above, default=(True, 0)))
        case "command":
            return False
        case "phase" | "failed" | "timed_out":
            return True  # half of such a word means the same, or is refused
        case "exit_code" if value == "0":
            return True
        case _ if column in COLUMNS:
            return [each for each in above if each.startswith(value)] == [value]
    return True


def _form_of_time(text: str) -> tuple[bool, int]:
    """Whether it ends in a zone, and how many decimals it ends in."""
    decimals = _DECIMALS.search(text := text.strip())
    return bool(_ZONE.search(text)), min(len(decimals[1]), ENOUGH_DECIMALS) if decimals else 0
