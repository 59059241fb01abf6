"""Read the samples CSV."""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, TextIO

from measurements.errors import InputError
from measurements.formats.cells import unguard
from measurements.formats.checks import check_field, quote
from measurements.formats.columns import FORMAT_1_SAMPLE_COLUMNS, SAMPLE_COLUMNS
from measurements.formats.csv_table import JOIN_THE_NUMBER, CsvTable
from measurements.formats.document import RunDocument
from measurements.formats.grouping import OF_SERIES, Grouping, OpenSeries
from measurements.formats.missing import MISSING, unless_missing, unless_no_error
from measurements.formats.notation import could_be_one_number, read_decimal, read_moment, read_whole
from measurements.formats.row_status import CAUSE_COLUMNS, Outcomes, RowStatus
from measurements.samples import SAMPLE_FIELDS, Sample, Status

REQUIRED = ("backend", "metric", "duration_ms")
# Cells are read a column at a time, so that an empty column or a repeated value costs nothing.
ROWS_PER_BLOCK = 500

_DECIMALS = ("duration_ms", "lost_ms", "late_ms", "reward", "host_busy", "age_ms", "waited_ms", "cpu_seconds")
_WHOLES = (
    *("trial", "round", "bytes_fetched", "bytes_published", "memory_bytes", "batch"),
    *("peak_memory_bytes", "bytes_written", "exit_code"),
)
# These fields' own names are taken by columns of the run or the case.
_OF_TRIAL = {"image": "trial_image", "cache": "trial_cache", "host": "trial_host"}
_OF_SAMPLE = (*_DECIMALS, *_WHOLES, "warm_up_error", "metric", "started_at", *_OF_TRIAL.values())
# A column with no heading is one of these too.
_NOTE_COLUMNS = re.compile(
    "(warm_up_error|credit|(note|comment|remark|detail)s?|message|description|reason)?"
)

# A row's line, its series, its outcome, and its `_OF_SAMPLE` cells.
PlacedRow = tuple[int, OpenSeries, RowStatus, tuple[str, ...]]
Reader = Callable[[str], Any]


def read_samples_csv(text: TextIO) -> list[RunDocument]:
    # `origin` is not read: whatever a file says, its runs are imported ones.
    known = [name for name in SAMPLE_COLUMNS if name != "origin"]
    table = CsvTable(text, known, REQUIRED, (*_DECIMALS, "cpus_asked", "cpus_seen"))
    # Not of later columns: a file with a `treatment` of its own imported before there was `treatments`.
    table.refuse_misspellings([name for name in FORMAT_1_SAMPLE_COLUMNS if name != "origin"])
    mark, is_export = table.decimal_mark(), _is_export(table)
    grouping = Grouping(mark)
    read = partial(_samples, readers=_readers(mark, is_export), has_trials="trial" in table.header)
    rows = _placed_rows(table, grouping, is_export)
    while block := list(islice(rows, ROWS_PER_BLOCK)):
        try:
            samples = read(block)
        except InputError:
            for row in block:
                try:
                    read([row])
                except InputError as error:
                    raise InputError(f"line {row[0]}: {error}") from None
            raise
        for (line, series, _, _), sample in zip(block, samples, strict=True):
            if not series.add(sample):
                twice = f"trial {sample.trial} has a second {sample.metric}"
                raise InputError(f"line {line}: {twice}; is the row a duplicate, or from another run?")
    return grouping.documents()


def _is_export(table: CsvTable) -> bool:
    """Whether a text such as "NA" is meant as it stands, as in a file that envtax wrote.

    Each row of an export lacks some number, so a program that saved it with a word in the gaps shows at once.
    """
    if not set(FORMAT_1_SAMPLE_COLUMNS) <= set(table.header):
        return False
    numbers = table.picker((*_DECIMALS, *_WHOLES))
    return all(MISSING.isdisjoint(numbers(row)) for row in islice(table.rows(), 1))


def _placed_rows(table: CsvTable, grouping: Grouping, is_export: bool) -> Iterator[PlacedRow]:
    of_series, of_sample = table.picker(OF_SERIES), table.picker(_OF_SAMPLE)
    outcomes = Outcomes(table, is_export)
    before_text = [at for at in table.splittable if any(map(_holds_prose, table.header[at + 1 : at + 2]))]
    seen: dict[tuple[str, ...], OpenSeries] = {}
    last_key: tuple[str, ...] = ()
    for row in table.rows():
        try:
            # Most cells repeat for a whole series, so they are read once for each distinct set of them.
            if (key := of_series(row)) != last_key:
                if key not in seen:
                    if table.repeats_header(row):
                        continue
                    seen[key] = grouping.series_of(key if is_export else _without_missing(key))
                last_key, series = key, seen[key]
            outcome = outcomes.read(outcomes.cells_of(row))
            for at in before_text:
                if row[at + 1]:
                    _refuse_split_number(table.header[at : at + 2], row[at : at + 2], outcome)
        except InputError as error:
            raise InputError(f"line {table.line}: {error}") from None
        yield table.line, series, outcome, of_sample(row)
    if not seen:
        raise InputError("the file has a header but no samples")


def _without_missing(cells: tuple[str, ...]) -> tuple[str, ...]:
    """A run or a backend may have any name, and a cache of "None" could mean a cold one."""
    return tuple(
        text
        if name in ("run", "backend") or (name, text.strip()) == ("cache", "None")
        else unless_missing(text)
        for name, text in zip(OF_SERIES, cells, strict=True)
    )


def _holds_prose(column: str) -> bool:
    return bool(CAUSE_COLUMNS.fullmatch(column) or _NOTE_COLUMNS.fullmatch(column))


def _refuse_split_number(columns: list[str], cells: list[str], outcome: RowStatus) -> None:
    """Digits where words belong, after a whole number. A stated failure may have a code as its cause."""
    is_stated_failure = outcome.is_stated and outcome.status is not Status.OK
    # 412,0 is 412 either way.
    if cells[1].strip() != "0" and not is_stated_failure and could_be_one_number(*cells):
        both = f"{columns[0]} and {columns[1] or 'the next cell'}"
        raise InputError(
            f"{quote(','.join(cells))} could be one number, or {both}; "
            f"if it is one, {JOIN_THE_NUMBER}; if the trial failed, give it the status failed"
        )


def _readers(mark: str, is_export: bool) -> dict[str, Reader]:
    def of_values(read: Reader) -> Reader:
        return lambda text: read(unless_missing(text))

    label, error = (str, str) if is_export else (unless_missing, unless_no_error)
    return {
        **{name: of_values(partial(read_decimal, name, mark)) for name in _DECIMALS},
        **{name: of_values(partial(read_whole, name, mark)) for name in _WHOLES},
        "metric": lambda text: text.strip().lower(),
        "started_at": of_values(partial(read_moment, "started_at")),
        "warm_up_error": lambda text: unguard(error(text)) if text.strip() else "",
        "cache": lambda text: unless_missing(text).strip().lower(),
        **dict.fromkeys(("image", "host"), lambda text: unguard(label(text).strip())),
    }


def _samples(block: list[PlacedRow], readers: dict[str, Reader], has_trials: bool) -> list[Sample]:
    _, series, outcomes, cells = zip(*block, strict=True)
    texts = dict(zip(_OF_SAMPLE, zip(*cells, strict=True), strict=True))
    texts |= {field: texts[column] for field, column in _OF_TRIAL.items()}
    fields = {name: _column(name, texts[name], read) for name, read in readers.items()}
    fields["status"], fields["error"], _ = map(list, zip(*outcomes, strict=True))
    fields["command"] = fields["output"] = [""] * len(block)
    if not has_trials:
        fields["trial"] = list(map(OpenSeries.next_trial, series, fields["metric"]))
    elif None in fields["trial"]:
        raise InputError("trial is blank; fill it in on every row, or remove the column")
    _settle_times(fields["status"], fields["duration_ms"], fields["lost_ms"])
    return _assembled(fields, len(block))


def _column(name: str, texts: Sequence[str], read: Reader) -> list[Any]:
    distinct = set(texts) if texts.count(texts[0]) < len(texts) else {texts[0]}
    values = dict(zip(distinct, map(read, distinct), strict=True))
    known = [value for value in values.values() if value is not None]
    # Numbers and times have only a range to keep, which the extremes decide.
    for value in known if not known or isinstance(known[0], str) else (min(known), max(known)):
        check_field(name, value)
    return [*values.values()] * len(texts) if len(values) == 1 else list(map(values.__getitem__, texts))


def _settle_times(statuses: list[Status], durations: list[float | None], lost: list[float | None]) -> None:
    for row in [row for row, status in enumerate(statuses) if status != "ok" or durations[row] is None]:
        if statuses[row] is not Status.OK:
            # Other tools give a failure a time, often 0. It must never count as a timing.
            lost[row] = (durations[row] or None) if lost[row] is None else lost[row]
            durations[row] = None
        else:
            raise InputError(
                "duration_ms is missing or not a finite number, and nothing says that the trial failed"
            )


def _assembled(fields: dict[str, list[Any]], count: int) -> list[Sample]:
    """Fills the slots a column at a time, in a third of the time that a frozen class's constructor takes."""
    samples = [object.__new__(Sample) for _ in range(count)]
    for name in SAMPLE_FIELDS:
        deque(map(getattr(Sample, name).__set__, samples, fields[name]), maxlen=0)
    return samples
