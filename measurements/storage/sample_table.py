"""Samples into their table in bulk, without a model instance for each."""

from collections.abc import Iterable, Iterator
from itertools import chain, starmap
from operator import attrgetter

from measurements.models.results import Series, StoredSample
from measurements.samples import SAMPLE_FIELDS, Sample
from measurements.storage.bulk import Row, write_rows

_values_of = attrgetter(*SAMPLE_FIELDS)


def write_samples(series: Series, samples: Iterable[Sample]) -> None:
    """Append all of the samples or none. `samples` must not query the database while it is read."""
    write_series([(series.pk, samples)])


def write_series(results: Iterable[tuple[int, Iterable[Sample]]]) -> None:
    """As `write_samples`, for many series, by their IDs, in one statement."""
    write_rows(StoredSample, ("series_id", *SAMPLE_FIELDS), chain.from_iterable(starmap(_rows, results)))


def _rows(series_id: int, samples: Iterable[Sample]) -> Iterator[Row]:
    for sample in samples:
        row = (series_id, *_values_of(sample))
        if "\0" in sample.error + sample.output + sample.command + sample.warm_up_error:
            # A sandbox can print anything, and PostgreSQL's text cannot hold a NUL.
            row = tuple(each.replace("\0", "\ufffd") if isinstance(each, str) else each for each in row)
        yield row
