"""Samples into and out of their table in bulk, without a model instance for each."""

from collections.abc import Iterable, Iterator
from itertools import chain, starmap
from operator import attrgetter
from typing import Any

from measurements.bulk import Row, write_rows
from measurements.models.results import SAMPLE_FIELDS, Series, StoredSample
from measurements.samples import Sample, Status

# Enough to make a round trip cheap, and only a few megabytes to hold.
ROWS_PER_FETCH = 5000

_STATUSES = {status.value: status for status in Status}
_values_of = attrgetter(*SAMPLE_FIELDS)


def write_samples(series: Series, samples: Iterable[Sample]) -> None:
    """Append all of the samples or none. `samples` must not query the database while it is read."""
    write_series([(series.pk, samples)])


def write_series(results: Iterable[tuple[int, Iterable[Sample]]]) -> None:
    """As `write_samples`, for many series, by their IDs, in one statement."""
    write_rows(StoredSample, ("series_id", *SAMPLE_FIELDS), chain.from_iterable(starmap(_rows, results)))


def read_samples(series: Series) -> Iterator[Sample]:
    """In the order that they were written."""
    rows = StoredSample.objects.filter(series=series).order_by("id").values_list(*SAMPLE_FIELDS)
    return starmap(_sample, rows.iterator(chunk_size=ROWS_PER_FETCH))


def _sample(trial: int, metric: str, status: str, *rest: Any) -> Sample:
    return Sample(trial, metric, _STATUSES[status], *rest)


def _rows(series_id: int, samples: Iterable[Sample]) -> Iterator[Row]:
    for sample in samples:
        row = (series_id, *_values_of(sample))
        if "\0" in sample.error or "\0" in sample.output or "\0" in sample.command:
            # A sandbox can print anything, and PostgreSQL's text cannot hold a NUL.
            row = tuple(each.replace("\0", "\ufffd") if isinstance(each, str) else each for each in row)
        yield row
