"""Write the samples CSV."""

from collections import defaultdict
from collections.abc import Generator, Iterator
from functools import cache
from itertools import groupby
from typing import Any
from uuid import UUID

from django.db import connection

from measurements.formats.cells import cell, cells
from measurements.formats.columns import COSTS, EXTRAS, LAST, SAMPLE_COLUMNS, TIMING, values_of
from measurements.formats.sample_rows import BREAK, read_key, sample_rows
from measurements.formats.scope import RunBatch, Scope
from measurements.models import Participant
from measurements.recorded.messages import shown
from measurements.samples import CASE_FIELDS

# Some tens of milliseconds of work, and under 1 MB for a download to hold. SQLite leaves the cells to Python.
ROWS_PER_CHUNK = {"postgresql": 2000, "sqlite": 400}
# Every distinct error has a frame of its own, so their number has to be bounded.
MAX_FRAMES = 1000

_is_stretch = {*TIMING, *COSTS, *EXTRAS, *LAST}.__contains__
_FRAME_COLUMNS = [list(names) for is_stretch, names in groupby(SAMPLE_COLUMNS, _is_stretch) if not is_stretch]


def samples_csv(scope: Scope) -> Generator[bytes, None, None]:
    yield f"{cells(SAMPLE_COLUMNS)}\n".encode()
    for batch in scope.with_samples().batches():
        frames = _Frames(batch)
        for rows in sample_rows(list(frames.series), scope.metrics, ROWS_PER_CHUNK[connection.vendor]):
            yield _framed(rows, frames)


def _framed(rows: Iterator[bytes], frames: "_Frames") -> bytes:
    pieces: list[bytes] = []
    for row in rows:
        timing, costs, extras, last, key = row.split(BREAK, 4)
        first, second, third, fourth, fifth = frames[key]
        pieces += (first, timing, second, costs, third, extras, fourth, last, fifth)
    return b"".join(pieces)


class _Frames(dict[bytes, tuple[bytes, ...]]):
    """The cells around a sample's numbers, written once for all the rows that share a key."""

    def __init__(self, batch: RunBatch) -> None:
        rows = batch.series.values("id", "participant", *CASE_FIELDS, "unsupported", "unsupported_metrics")
        self.series: dict[int, Any] = {row["id"]: row for row in rows}
        self.participants = batch.participants
        self.shared = cache(_shared_cells)
        # What was not supported has no sample, and so no row. It travels on the first row of its run.
        self.not_supported: dict[UUID, list[dict[str, Any]]] = defaultdict(list)
        for series in self.series.values():
            if reasons := {key: series[key] for key in ("unsupported", "unsupported_metrics") if series[key]}:
                participant = self.participants[series["participant"]]
                backend = {"backend": participant.name, "family": participant.family}
                case = {key: series[key] for key in CASE_FIELDS}
                self.not_supported[participant.run_id].append(backend | case | reasons)

    def __missing__(self, key: bytes) -> tuple[bytes, ...]:
        series_id, (error, image, warm_up_error, trial_cache, host) = read_key(key)
        series = self.series[series_id]
        participant = self.participants[series["participant"]]
        gaps = self.not_supported.pop(participant.run_id, None)
        own = {name: series[name] for name in CASE_FIELDS} | {"not_supported": gaps}
        own |= {"error": shown(error), "warm_up_error": shown(warm_up_error)}
        own |= {"trial_image": image, "trial_cache": trial_cache, "trial_host": host}
        row = self.shared(participant) | {name: cell(value) for name, value in own.items()}
        first, *between, last = (",".join([row[name] for name in names]) for names in _FRAME_COLUMNS)
        frame = tuple(map(str.encode, (f"{first},", *(f",{each}," for each in between), f",{last}\n")))
        if len(self) >= MAX_FRAMES:
            self.clear()
        if not gaps:
            self[key] = frame
        return frame


def _shared_cells(participant: Participant) -> dict[str, str]:
    return {name: cell(value) for name, value in values_of(participant).items()}
