"""The table in a CSV file, as spreadsheets save it: any usual delimiter, a title above, empty rows."""

import csv
import difflib
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from operator import itemgetter
from typing import TextIO

from measurements.errors import InputError
from measurements.formats.checks import quote
from measurements.formats.notation import could_be_one_number, decimal_mark_in

DELIMITERS = ",;\t|"
# Room for a title and some notes.
HEADER_WITHIN_LINES = 30
# How alike an unknown column and a missing one must be for the first to count as a slip of the pen.
MISSPELLING_LIKENESS = 0.85

JOIN_THE_NUMBER = "write it with a decimal point and no thousands separator, or put it in quotes"

Picker = Callable[[list[str]], tuple[str, ...]]


class UnclosedQuote(InputError):
    """The file ends inside a quoted cell."""


class CsvTable:
    def __init__(
        self, text: TextIO, known: Sequence[str], required: Sequence[str], decimals: Sequence[str]
    ) -> None:
        """`decimals` are the columns whose numbers may have fractions."""
        self.text = text
        self._header_line, self.delimiter, headings = _find_header(text, required)
        self.header = _names(headings)
        self._written_width = len(headings)
        self._decimals = decimals
        self.splittable = [
            at for at, name in enumerate(self.header) if name in decimals and self.delimiter == ","
        ]
        """Where an unquoted decimal comma would push the rest of a row one cell to the right."""
        self.line = self._header_line
        """Where the row that was read last begins."""
        self._known = known
        self.refuse_repeats(known)

    def refuse_repeats(self, columns: Sequence[str]) -> None:
        for name in columns:
            if self.header.count(name) > 1:
                raise InputError(f"line {self._header_line}: the column {name} appears twice")

    def refuse_misspellings(self, columns: Sequence[str]) -> None:
        """Ignoring "scenaro" would silently file cold starts as warm ones."""
        missing = [name for name in columns if name not in self.header]
        for name in self.header:
            if name not in self._known and (
                meant := difflib.get_close_matches(name, missing, 1, MISSPELLING_LIKENESS)
            ):
                raise InputError(
                    f"line {self.line}: rename the column {quote(name)}; did you mean {meant[0]}?"
                )

    def picker(self, columns: Sequence[str]) -> Picker:
        """Takes these cells from a row. A column that the file lacks gives a blank."""
        return itemgetter(*(self.header.index(name) if name in self.header else -1 for name in columns))

    def values(self, column: str) -> set[str]:
        """All that a column holds, apart from its heading where that is repeated."""
        at = self.header.index(column)
        return {row[at] for row in self.rows() if not self.repeats_header(row)}

    def decimal_mark(self) -> str:
        """The one that the first telling number has, or else the one that goes with the delimiter."""
        pick = self.picker(self._decimals)
        marks = (decimal_mark_in(text) for row in self.rows() for text in pick(row) if text)
        return next(filter(None, marks), "," if self.delimiter == ";" else ".")

    def rows(self) -> Iterator[list[str]]:
        """Those with content, each as wide as the header and then one blank."""
        self.text.seek(0)
        lines = islice(self.text, self._header_line, None)
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True)
        width = len(self.header)
        self.line = self._header_line + 1
        try:
            for row in reader:
                if len(row) != width:
                    self._refuse_overflow(row)
                    row = (row + [""] * width)[:width]
                if row[0].strip() or "".join(row).strip():
                    row.append("")
                    yield row
                self.line = self._header_line + reader.line_num + 1
        except csv.Error as error:
            kind = UnclosedQuote if str(error) == "unexpected end of data" else InputError
            raise kind(f"line {self.line}: a quote is misplaced, or a cell is too long ({error})") from None

    def _refuse_overflow(self, row: list[str]) -> None:
        """Blank cells past the header are harmless, unless a split number may have pushed them there."""
        width = len(self.header)
        has_more = bool("".join(row[width:]).strip())
        if not has_more and len(row) <= self._written_width:
            return
        fault = f"line {self.line}: {len(row)} cells, but the header has {width}"
        for at in self.splittable:
            if could_be_one_number(row[at], row[at + 1]):
                raise InputError(
                    f"{fault}; if {quote(f'{row[at]},{row[at + 1]}')} is one number, {JOIN_THE_NUMBER}"
                )
        if has_more:
            raise InputError(fault)

    def repeats_header(self, row: list[str]) -> bool:
        """As where two files were joined end to end."""
        return _name(row[0]) == self.header[0] and _names(row) == self.header


def _name(text: str) -> str:
    return re.sub(r"[\W_]+", "_", text.lower()).strip("_")


def _names(row: Sequence[str]) -> list[str]:
    names = [_name(text) for text in row]
    while names and not names[-1]:
        names.pop()
    return names


def _find_header(text: TextIO, required: Sequence[str]) -> tuple[int, str, list[str]]:
    text.seek(0)
    candidates = [
        (number, delimiter, _names(line.split(delimiter)))
        for number in range(1, HEADER_WITHIN_LINES + 1)
        if (line := text.readline(csv.field_size_limit()))
        for delimiter in DELIMITERS
    ]
    number, delimiter, names = max(
        candidates, key=lambda each: len(set(required) & set(each[2])), default=(1, ",", [])
    )
    if "median_ms" in names and "duration_ms" not in names:
        raise InputError("this is a summary CSV, and only samples can be imported")
    if not set(required) & set(names):
        raise InputError(f"this is neither a JSON object nor a CSV with the columns {', '.join(required)}")
    if missing := [name for name in required if name not in names]:
        raise InputError(f"line {number}: the header is missing {', '.join(missing)}")
    text.seek(0)
    # Read again as CSV, because a quoted name may hold the delimiter.
    header = next(csv.reader(islice(text, number - 1, number), delimiter=delimiter, skipinitialspace=True))
    return number, delimiter, header
