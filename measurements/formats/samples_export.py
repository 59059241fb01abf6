"""Write the samples CSV."""

import json
from collections import defaultdict
from collections.abc import Generator
from functools import cache
from typing import Any
from uuid import UUID

from measurements.formats.cells import cells
from measurements.formats.columns import (
    MAIN_CONDITIONS,
    MORE_CONDITIONS,
    OF_BACKEND,
    OF_CASE,
    SAMPLE_COLUMNS,
    values_of,
)
from measurements.formats.sample_rows import BREAK, read_key, sample_rows
from measurements.formats.scope import Batch, Scope
from measurements.models import Participant, Run

# About 100 kB a write: few system calls, and small enough to stay in the processor's cache.
ROWS_PER_CHUNK = 256
# Every distinct error has a frame of its own, so their number has to be bounded.
MAX_FRAMES = 1000


def samples_csv(scope: Scope) -> Generator[bytes, None, None]:
    yield f"{cells(SAMPLE_COLUMNS)}\n".encode()
    for batch in scope.with_samples().batches():
        frames = _Frames(batch)
        pieces: list[bytes] = []
        full = 7 * ROWS_PER_CHUNK
        for row in sample_rows(list(frames.series), scope.metrics):
            timing, costs, extras, key = row.split(BREAK, 3)
            first, second, third, last = frames[key]
            pieces += (first, timing, second, costs, third, extras, last)
            if len(pieces) == full:
                yield b"".join(pieces)
                pieces = []
        yield b"".join(pieces)


class _Frames(dict[bytes, tuple[bytes, ...]]):
    """The cells around a sample's numbers, written once for all the rows that share a key."""

    def __init__(self, batch: Batch) -> None:
        rows = batch.series.values("id", "participant", *OF_CASE, "unsupported", "unsupported_metrics")
        self.series: dict[int, Any] = {row["id"]: row for row in rows}
        self.participants = batch.participants
        self.conditions = cache(_condition_cells)
        self.facts = cache(_fact_cells)
        # What was not supported has no sample, and so no row. It travels on the first row of its run.
        self.not_supported: dict[UUID, list[dict[str, Any]]] = defaultdict(list)
        for series in self.series.values():
            if reasons := {key: series[key] for key in ("unsupported", "unsupported_metrics") if series[key]}:
                participant = self.participants[series["participant"]]
                backend = {"backend": participant.name, "family": participant.family}
                case = {key: series[key] for key in OF_CASE}
                self.not_supported[participant.run_id].append(backend | case | reasons)

    def __missing__(self, key: bytes) -> tuple[bytes, ...]:
        series_id, error, image = read_key(key)
        series = self.series[series_id]
        participant = self.participants[series["participant"]]
        run = participant.run
        main, more = self.conditions(run)
        gaps = self.not_supported.pop(run.id, None)
        not_supported = json.dumps(gaps, ensure_ascii=False, sort_keys=True) if gaps else ""
        subject = (run.id, participant.name, run.origin, series["scenario"], series["concurrency"])
        frame = (
            f"{cells(subject)},".encode(),
            f",{cells([error, series['cache'], series['variant']])},".encode(),
            f",{main},".encode(),
            f",{cells([image])},{more},{self.facts(participant)},{cells([not_supported])}\n".encode(),
        )
        if len(self) >= MAX_FRAMES:
            self.clear()
        if not gaps:
            self[key] = frame
        return frame


def _condition_cells(run: Run) -> tuple[str, str]:
    return cells(values_of(run, MAIN_CONDITIONS)), cells(values_of(run, MORE_CONDITIONS))


def _fact_cells(participant: Participant) -> str:
    return cells(values_of(participant, OF_BACKEND))
