"""Stored samples as partly written CSV rows, in the same bytes from either database.

A row is four stretches of cells that never need quotes, then a key of its series and its texts. `BREAK`
stands between the five. The export fills in the rest, which is the same for long stretches of rows.
"""

import csv
import selectors
from collections.abc import Iterator, Sequence

from django.db import OperationalError, connection
from django.db.models import Count, F, Max, Min, Value
from psycopg import pq

from measurements.formats.cells import cells
from measurements.formats.columns import COSTS, EXTRAS, LAST, TIMING
from measurements.models import StoredSample

BREAK = b",|,"

_TEXTS = ("error", "image", "warm_up_error", "cache", "host")

# Joined series by series, so that the server never has to sort the whole export.
_COPY = f"""
    COPY (
        SELECT trial, metric, to_char(started_at, 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"'), duration_ms, status, '|',
               {", ".join(COSTS)}, '|', {", ".join(EXTRAS)}, '|', {", ".join(LAST)}, '|',
               series_id, {", ".join(_TEXTS)}
        FROM unnest(%s::bigint[]) AS chosen (series),
             LATERAL (
                 SELECT * FROM {StoredSample._meta.db_table}
                 WHERE metric = ANY(%s) AND {{}} ORDER BY id
             ) AS sample
    ) TO STDOUT (FORMAT csv)
"""
_COPY_WHOLE = _COPY.format("series_id = chosen.series")
# Adding zero keeps the database off the index of series, by which it would read all of one for each part.
_COPY_PART = _COPY.format("series_id + 0 = chosen.series AND id >= %s AND id < %s")

Part = tuple[int, int] | tuple[()]
"""The first ID of a part of a series and the first after it, or nothing for the whole."""


def sample_rows(series_ids: Sequence[int], metrics: Sequence[str], at_most: int) -> Iterator[Iterator[bytes]]:
    """In the order of `series_ids`, then as stored, in groups between which no query is left open."""
    read = _copied if connection.vendor == "postgresql" else _selected
    return (read(some, metrics, part) for some, part in _groups(series_ids, at_most))


def _groups(series_ids: Sequence[int], at_most: int) -> Iterator[tuple[list[int], Part]]:
    """Short series together, and a long one in parts."""
    counts = dict(
        StoredSample.objects.filter(series__in=series_ids).values_list("series").annotate(rows=Count("*"))
    )
    short: list[int] = []
    rows = 0
    for series_id in filter(counts.__contains__, series_ids):
        if short and rows + counts[series_id] > at_most:
            yield short, ()
            short, rows = [], 0
        if counts[series_id] > at_most:
            yield from (([series_id], part) for part in _parts(series_id, at_most))
        else:
            short.append(series_id)
            rows += counts[series_id]
    if short:
        yield short, ()


def _parts(series_id: int, at_most: int) -> Iterator[Part]:
    by_series = StoredSample.objects.filter(series=series_id).values_list("series")
    for _, first, last in by_series.annotate(Min("id"), Max("id")):  # no row if it was deleted meanwhile
        for start in range(first, last + 1, at_most):
            yield start, min(start + at_most, last + 1)


def read_key(key: bytes) -> tuple[int, list[str]]:
    series_id, *texts = next(csv.reader([key.decode()]))
    return int(series_id), texts


def _selected(series_ids: Sequence[int], metrics: Sequence[str], part: Part) -> Iterator[bytes]:
    for series_id in series_ids:
        samples = StoredSample.objects.filter(metric__in=metrics).order_by("id")
        if part:
            samples = samples.alias(unindexed=F("series") + 0)
            samples = samples.filter(unindexed=series_id, id__gte=part[0], id__lt=part[1])
        else:
            samples = samples.filter(series=series_id)
        gap = Value("|")
        rows = samples.values_list(*TIMING, gap, *COSTS, gap, *EXTRAS, gap, *LAST, gap, "series", *_TEXTS)
        for row in rows:
            texts = ",".join('"' + text.replace('"', '""') + '"' for text in row[-len(_TEXTS) :])
            yield f"{cells(row[: -len(_TEXTS)])},{texts}".encode()


def _copied(series_ids: Sequence[int], metrics: Sequence[str], part: Part) -> Iterator[bytes]:
    with connection.cursor() as cursor, connection.wrap_database_errors:
        # Every digit of a duration, whatever the server's default; and compiling costs more than it saves.
        cursor.execute("SET extra_float_digits = 1; SET jit = off")
        with cursor.copy(_COPY_PART if part else _COPY_WHOLE, [list(series_ids), list(metrics), *part]):
            yield from _drain(connection.connection.pgconn)


def _drain(server: pq.abc.PGconn) -> Iterator[bytes]:
    """psycopg's own iterator sets up a wait for every row, which takes longer than the server's work."""
    with selectors.DefaultSelector() as selector:
        selector.register(server.socket, selectors.EVENT_READ)
        while True:
            size, row = server.get_copy_data(1)
            if size > 0:
                yield bytes(row)
            elif size == 0:
                selector.select()
                server.consume_input()
            else:
                break
    for result in list(iter(server.get_result, None)):
        if result.status != pq.ExecStatus.COMMAND_OK:
            raise OperationalError(result.get_error_message())
