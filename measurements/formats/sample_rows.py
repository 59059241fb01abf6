"""Stored samples as partly written CSV rows, in the same bytes from either database.

A row is four stretches of cells that never need quotes, then a key of its series and its texts. `BREAK`
stands between the five. The export fills in the rest, which is the same for long stretches of rows.
"""

import csv
import selectors
from collections.abc import Iterator, Sequence

from django.db import OperationalError, connection
from django.db.models import Value
from psycopg import pq

from measurements.formats.cells import cells
from measurements.models import StoredSample
from measurements.models.results import ROWS_PER_FETCH

BREAK = b",|,"

_TIMING = ("trial", "metric", "started_at", "duration_ms", "status")
_COSTS = ("round", "lost_ms", "bytes_fetched")
_EXTRAS = ("bytes_published", "late_ms", "memory_bytes", "reward")
_LAST = ("host_busy", "exit_code")
_TEXTS = ("error", "image", "warm_up_error")

# Joined series by series, so that the server never has to sort the whole export.
_COPY = f"""
    COPY (
        SELECT trial, metric, to_char(started_at, 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"'), duration_ms, status, '|',
               {", ".join(_COSTS)}, '|', {", ".join(_EXTRAS)}, '|', {", ".join(_LAST)}, '|',
               series_id, {", ".join(_TEXTS)}
        FROM unnest(%s::bigint[]) AS chosen (series),
             LATERAL (
                 SELECT * FROM {StoredSample._meta.db_table}
                 WHERE series_id = chosen.series AND metric = ANY(%s) ORDER BY id
             ) AS sample
    ) TO STDOUT (FORMAT csv)
"""


def sample_rows(series_ids: Sequence[int], metrics: Sequence[str]) -> Iterator[bytes]:
    """In the order of `series_ids`, then as stored."""
    return (_copied if connection.vendor == "postgresql" else _selected)(series_ids, metrics)


def read_key(key: bytes) -> tuple[int, list[str]]:
    series_id, *texts = next(csv.reader([key.decode()]))
    return int(series_id), texts


def _selected(series_ids: Sequence[int], metrics: Sequence[str]) -> Iterator[bytes]:
    for series_id in series_ids:
        samples = StoredSample.objects.filter(series=series_id, metric__in=metrics).order_by("id")
        gap = Value("|")
        rows = samples.values_list(*_TIMING, gap, *_COSTS, gap, *_EXTRAS, gap, *_LAST, gap, "series", *_TEXTS)
        for row in rows.iterator(chunk_size=ROWS_PER_FETCH):
            texts = ",".join('"' + text.replace('"', '""') + '"' for text in row[-len(_TEXTS) :])
            yield f"{cells(row[: -len(_TEXTS)])},{texts}".encode()


def _copied(series_ids: Sequence[int], metrics: Sequence[str]) -> Iterator[bytes]:
    with connection.cursor() as cursor, connection.wrap_database_errors:
        # Every digit of a duration, whatever the server's default; and compiling costs more than it saves.
        cursor.execute("SET extra_float_digits = 1; SET jit = off")
        with cursor.copy(_COPY, [list(series_ids), list(metrics)]):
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
