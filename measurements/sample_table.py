"""Samples into and out of their table in bulk, without a model instance for each."""

from collections.abc import Iterable, Iterator
from itertools import starmap
from operator import attrgetter
from typing import Any

from django.db import connection, transaction

from measurements.models.results import SAMPLE_FIELDS, Series, StoredSample
from measurements.samples import Sample, Status

# Enough to make a round trip cheap, and only a few megabytes to hold.
ROWS_PER_FETCH = 5000

_FIELDS = [field for field in StoredSample._meta.fields if not field.primary_key]
_NAMES = ["series_id", *SAMPLE_FIELDS]
_TARGET = f"{StoredSample._meta.db_table} ({', '.join(_NAMES)})"
_STATUSES = {status.value: status for status in Status}
_values_of = attrgetter(*SAMPLE_FIELDS)


def write_samples(series: Series, samples: Iterable[Sample]) -> None:
    """Append all of the samples or none. `samples` must not query the database while it is read."""
    write_series([(series, samples)])


def write_series(results: Iterable[tuple[Series, Iterable[Sample]]]) -> None:
    """As `write_samples`, for many series in one statement."""
    rows = (_row(series.pk, sample) for series, samples in results for sample in samples)
    with transaction.atomic():
        if connection.vendor == "postgresql":
            _copy(rows)
        else:
            _insert(rows)


def read_samples(series: Series) -> Iterator[Sample]:
    """In the order that they were written."""
    rows = StoredSample.objects.filter(series=series).order_by("id").values_list(*SAMPLE_FIELDS)
    return starmap(_sample, rows.iterator(chunk_size=ROWS_PER_FETCH))


def _sample(trial: int, metric: str, status: str, *rest: Any) -> Sample:
    return Sample(trial, metric, _STATUSES[status], *rest)


def _row(series_id: int, sample: Sample) -> tuple[Any, ...]:
    row = (series_id, *_values_of(sample))
    if "\0" in sample.error or "\0" in sample.output or "\0" in sample.command:
        # A sandbox can print anything, and PostgreSQL's text cannot hold a NUL.
        return tuple(each.replace("\0", "\ufffd") if isinstance(each, str) else each for each in row)
    return row


def _copy(rows: Iterable[tuple[Any, ...]]) -> None:
    types = {field.column: field.db_type(connection) or "" for field in _FIELDS}
    with (
        connection.cursor() as cursor,
        connection.wrap_database_errors,
        cursor.copy(f"COPY {_TARGET} FROM STDIN (FORMAT binary)") as copy,
    ):
        copy.set_types([types[name].partition("(")[0] for name in _NAMES])
        for row in rows:
            copy.write_row(row)


def _insert(rows: Iterable[tuple[Any, ...]]) -> None:
    at = _NAMES.index("started_at")
    as_stored = connection.ops.adapt_datetimefield_value
    with connection.cursor() as cursor:
        cursor.executemany(
            f"INSERT INTO {_TARGET} VALUES ({', '.join(['%s'] * len(_NAMES))})",
            [(*row[:at], as_stored(row[at]), *row[at + 1 :]) for row in rows],
        )
