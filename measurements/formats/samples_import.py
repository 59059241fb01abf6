"""Read the samples CSV."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any, TextIO

from measurements.errors import InputError
from measurements.formats.cells import unguard
from measurements.formats.checks import check_field, one_of
from measurements.formats.columns import FORMAT_1_SAMPLE_COLUMNS, SAMPLE_COLUMNS
from measurements.formats.document import RunDocument
from measurements.formats.grouping import OF_SERIES, Grouping, OpenSeries
from measurements.formats.notation import read_decimal, read_moment, read_whole
from measurements.formats.table import Table
from measurements.samples import SAMPLE_FIELDS, Sample, Status

REQUIRED = ("backend", "metric", "duration_ms")
# Cells are read a column at a time, so that an empty column or a repeated value costs nothing.
ROWS_PER_BLOCK = 500

_DECIMALS = ("duration_ms", "lost_ms", "late_ms", "reward", "host_busy")
_WHOLES = ("trial", "round", "bytes_fetched", "bytes_published", "memory_bytes", "exit_code")
_ERRORS = ("error", "warm_up_error")
_OF_SAMPLE = (*_DECIMALS, *_WHOLES, *_ERRORS, "metric", "status", "started_at", "trial_image")

# A row's line, its series, and its `_OF_SAMPLE` cells.
PlacedRow = tuple[int, OpenSeries, tuple[str, ...]]


def read_samples_csv(text: TextIO) -> list[RunDocument]:
    # `origin` is not read: whatever a file says, its runs are imported ones.
    table = Table(text, [name for name in SAMPLE_COLUMNS if name != "origin"], REQUIRED)
    # Not of later columns: a file with a `treatment` of its own imported before there was `treatments`.
    table.refuse_misspellings([name for name in FORMAT_1_SAMPLE_COLUMNS if name != "origin"])
    mark = table.decimal_mark((*_DECIMALS, "cpus_asked", "cpus_seen"))
    grouping = Grouping(mark)
    rows = _placed_rows(table, grouping)
    while block := list(islice(rows, ROWS_PER_BLOCK)):
        try:
            samples = _samples(block, mark, "trial" in table.header)
        except InputError:
            for row in block:
                with _at_line(row[0]):
                    _samples([row], mark, "trial" in table.header)
            raise
        for (line, series, _), sample in zip(block, samples, strict=True):
            if not series.add(sample):
                twice = f"trial {sample.trial} has a second {sample.metric}"
                raise InputError(f"line {line}: {twice}; is the row doubled, or of another run?")
    return grouping.documents()


@contextmanager
def _at_line(line: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"line {line}: {error}") from None


def _placed_rows(table: Table, grouping: Grouping) -> Iterator[PlacedRow]:
    of_series, of_sample = table.picker(OF_SERIES), table.picker(_OF_SAMPLE)
    seen: dict[tuple[str, ...], OpenSeries] = {}
    last_key: tuple[str, ...] = ()
    for row in table.rows():
        # Most cells repeat for a whole series, so they are read once for each distinct set of them.
        if (key := of_series(row)) != last_key:
            if key not in seen:
                if table.repeats_header(row):
                    continue
                with _at_line(table.line):
                    seen[key] = grouping.series_of(key)
            last_key, series = key, seen[key]
        yield table.line, series, of_sample(row)
    if not seen:
        raise InputError("there is a header but no sample")


def _samples(block: list[PlacedRow], mark: str, has_trials: bool) -> list[Sample]:
    _, series, cells = zip(*block, strict=True)
    texts = dict(zip(_OF_SAMPLE, zip(*cells, strict=True), strict=True))
    texts["image"] = texts.pop("trial_image")
    readers: dict[str, Callable[[str], Any]] = {
        **{name: partial(read_decimal, name, mark) for name in _DECIMALS},
        **{name: partial(read_whole, name, mark) for name in _WHOLES},
        "metric": lambda text: text.strip().lower(),
        "status": _status,
        "started_at": partial(read_moment, "started_at"),
        **dict.fromkeys(_ERRORS, lambda text: unguard(text) if text.strip() else ""),
        "image": lambda text: unguard(text.strip()),
    }
    fields = {name: _column(name, texts[name], read) for name, read in readers.items()}
    fields["command"] = fields["output"] = [""] * len(block)
    if not has_trials:
        fields["trial"] = list(map(OpenSeries.next_trial, series, fields["metric"]))
    elif None in fields["trial"]:
        raise InputError("trial is blank; fill it in on every row, or remove the column")
    _settle_outcomes(fields["status"], fields["error"], fields["duration_ms"], fields["lost_ms"])
    return _assembled(fields, len(block))


def _column(name: str, texts: Sequence[str], read: Callable[[str], Any]) -> list[Any]:
    distinct = set(texts) if texts.count(texts[0]) < len(texts) else {texts[0]}
    values = dict(zip(distinct, map(read, distinct), strict=True))
    known = [value for value in values.values() if value is not None]
    # Numbers and times have only a range to keep, which the extremes decide.
    for value in known if not known or isinstance(known[0], str) else (min(known), max(known)):
        check_field(name, value)
    return [*values.values()] * len(texts) if len(values) == 1 else list(map(values.__getitem__, texts))


def _status(text: str) -> Status | None:
    return Status(one_of("status", text.strip().lower(), tuple(Status))) if text.strip() else None


def _settle_outcomes(
    statuses: list[Status | None], errors: list[str], durations: list[float | None], lost: list[float | None]
) -> None:
    for row in [row for row, status in enumerate(statuses) if status != "ok" or durations[row] is None]:
        statuses[row] = statuses[row] or (Status.FAILED if errors[row] else Status.OK)
        if statuses[row] is not Status.OK:
            # Other tools give a failure a time, often 0. It must never count as a timing.
            lost[row] = (durations[row] or None) if lost[row] is None else lost[row]
            durations[row] = None
        elif durations[row] is None:
            raise InputError("duration_ms is missing; only a failure, by its status or its error, has none")


def _assembled(fields: dict[str, list[Any]], count: int) -> list[Sample]:
    """Fills the slots a column at a time, in a third of the time that a frozen class's constructor takes."""
    samples = [object.__new__(Sample) for _ in range(count)]
    for name in SAMPLE_FIELDS:
        deque(map(getattr(Sample, name).__set__, samples, fields[name]), maxlen=0)
    return samples
