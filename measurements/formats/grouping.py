"""Sorts the rows of a samples CSV into runs, backends and cases."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC
from functools import cache
from typing import Any
from uuid import UUID

from measurements.errors import InputError
from measurements.formats.cells import unguard
from measurements.formats.checks import parse, quote
from measurements.formats.columns import ALL_OF_BACKEND, ALL_OF_RUN, nested
from measurements.formats.document import (
    MAX_CASES,
    MAX_PARTICIPANTS,
    ONCE_A_TRIAL,
    ParticipantDocument,
    RunDocument,
    RunHeader,
    SeriesDocument,
)
from measurements.formats.identity import id_from_content
from measurements.formats.notation import read_decimal, read_moment, read_whole
from measurements.models import Run
from measurements.samples import CASE_FIELDS, Case, Sample
from measurements.scenarios import KINDS, PLAIN_SCENARIOS
from measurements.text import loose_spelling

# A series costs as much to store as a hundred samples, so their number has a limit of its own.
MAX_SERIES = 50_000

OF_SERIES = ("run", *ALL_OF_RUN, "backend", *ALL_OF_BACKEND, *CASE_FIELDS, "not_supported")
_RUN = slice(OF_SERIES.index("backend"))
_BACKEND = slice(_RUN.stop, OF_SERIES.index(CASE_FIELDS[0]))
_CASE = slice(_BACKEND.stop, -1)

Cells = tuple[str, ...]
Row = dict[str, Any]


class OpenSeries:
    """A series that more rows may join."""

    def __init__(self, document: SeriesDocument) -> None:
        self.document = document
        self._counts: Counter[str] = Counter()
        self._trials: dict[str, set[int]] = {metric: set() for metric in ONCE_A_TRIAL}

    def next_trial(self, metric: str) -> int:
        """For a file with no trial column, where each metric's nth row belongs to the nth trial."""
        self._counts[metric] += 1
        return self._counts[metric] - 1

    def add(self, sample: Sample) -> bool:
        """False where its trial has this metric already, and can have it only once."""
        if (trials := self._trials.get(sample.metric)) is not None:
            if sample.trial in trials:
                return False
            trials.add(sample.trial)
        self.document.samples.append(sample)
        return True


@dataclass
class _OpenRun:
    label: UUID | str
    header: RunHeader
    participants: dict[str, ParticipantDocument] = field(default_factory=dict)
    series: dict[tuple[str, Case], OpenSeries] = field(default_factory=dict)
    gaps: list[tuple[ParticipantDocument, SeriesDocument]] = field(default_factory=list)

    def series_of(self, participant: ParticipantDocument, stated: SeriesDocument) -> OpenSeries:
        """What it is given may serve other runs too, so it keeps copies."""
        if participant.name not in self.participants:
            # An export, which has an ID, spells each name as it was stored. People do not.
            if not isinstance(self.label, UUID):
                _check_distinct(participant.name, self.participants)
            self.participants[participant.name] = participant.model_copy(update={"series": []})
        participant = self.participants[participant.name]
        key = (participant.name, stated.case)
        if key not in self.series:
            self.series[key] = OpenSeries(stated.model_copy(update={"samples": []}))
            participant.series.append(self.series[key].document)
        if len(self.participants) > MAX_PARTICIPANTS or len(participant.series) > MAX_CASES:
            raise InputError(f"a run is limited to {MAX_PARTICIPANTS} backends, each in {MAX_CASES} cases")
        return self.series[key]

    def document(self) -> RunDocument:
        for participant, stated in self.gaps:
            series = self.series_of(participant, stated).document
            series.unsupported_metrics = stated.unsupported_metrics
        every = [series.document for series in self.series.values()]
        header = self.header
        if times := [sample.started_at for series in every for sample in series.samples if sample.started_at]:
            header.started_at = header.started_at or min(times)
            header.finished_at = max(header.started_at, max(times))
        for series in every:
            _drop_coarse_times(series)
        fields = {"id": self._id(every), "participants": list(self.participants.values())}
        return parse(RunDocument, "run", dict(header) | fields)

    def _id(self, every: list[SeriesDocument]) -> UUID:
        if isinstance(self.label, UUID):
            return self.label
        day = self.header.started_at.astimezone(UTC).date().isoformat() if self.header.started_at else ""
        cases = [(name, str(case)) for name, case in self.series]
        return id_from_content((self.label, day, cases), (series.samples for series in every))


class Grouping:
    def __init__(self, decimal_mark: str) -> None:
        self._mark = decimal_mark
        self._runs: dict[UUID | str, _OpenRun] = {}
        self._first_rows: dict[object, Row] = {}
        self._series_count = 0
        # An export of many runs spells the same backends and cases over and over.
        self._run_of = cache(self._read_run)
        self._backend_of = cache(self._read_backend)
        self._case_of = cache(self._read_case)

    def series_of(self, cells: Cells) -> OpenSeries:
        """The series that a row's `OF_SERIES` cells name."""
        self._count_series(1)
        run = self._run_of(cells[_RUN])
        row, participant = self._backend_of(cells[_BACKEND])
        _check_same(
            row, self._first_rows.setdefault((run.label, participant.name), row), ALL_OF_BACKEND, "backend"
        )
        if (not_supported := cells[-1]).strip():
            self._add_gaps(run, unguard(not_supported))
        return run.series_of(participant, self._case_of(cells[_CASE]))

    def _read_run(self, cells: Cells) -> _OpenRun:
        row = _row(OF_SERIES[_RUN], cells)
        row["run_status"] = row["run_status"].lower()
        if row["run_status"] in Run.ACTIVE:
            # It was exported in mid-run, and no more of it will come.
            row["run_status"] = Run.Status.INTERRUPTED.value
        for name in ("cores", "memory_mb", "memory_mb_asked", "tasks"):
            row[name] = read_whole(name, self._mark, row[name])
        row["cpus_asked"] = read_decimal("cpus_asked", self._mark, row["cpus_asked"])
        row["scenario_settings"] = _read_json("scenario_settings", row["scenario_settings"])
        row["run_date"] = read_moment("run_date", row["run_date"])
        if (label := _label(row["run"])) not in self._runs:
            self._runs[label] = _OpenRun(label, parse(RunHeader, "run", nested(row, ALL_OF_RUN)))
        _check_same(row, self._first_rows.setdefault(label, row), ALL_OF_RUN, "run")
        return self._runs[label]

    def _read_backend(self, cells: Cells) -> tuple[Row, ParticipantDocument]:
        row = _row(OF_SERIES[_BACKEND], cells)
        if not row["backend"]:
            raise InputError("backend is blank")
        row["family"] = row["family"].lower()
        row["cpus_seen"] = read_decimal("cpus_seen", self._mark, row["cpus_seen"])
        row["memory_mb_seen"] = read_whole("memory_mb_seen", self._mark, row["memory_mb_seen"])
        row["treatments"] = _read_json("treatments", row["treatments"])
        stated = {"name": row["backend"], **nested(row, ALL_OF_BACKEND)}
        return row, parse(ParticipantDocument, "backend", stated)

    def _read_case(self, cells: Cells) -> SeriesDocument:
        row = _row(CASE_FIELDS, cells)
        concurrency = read_whole("concurrency", self._mark, row["concurrency"])
        row["concurrency"] = 1 if concurrency is None else concurrency
        row["scenario"] = row["scenario"].lower() or PLAIN_SCENARIOS["warm"]
        kind = KINDS.get(row["scenario"])
        row["cache"] = row["cache"].lower() or (kind and kind.cache) or "warm"
        return parse(SeriesDocument, "case", row)

    def _add_gaps(self, run: _OpenRun, not_supported: str) -> None:
        gaps = _read_json("not_supported", not_supported, lambda listed: [dict(gap) for gap in listed])
        self._count_series(len(gaps))
        for gap in gaps:
            backend = {"name": gap.pop("backend", ""), "family": gap.pop("family", "")}
            participant = parse(ParticipantDocument, "not_supported", backend)
            series = parse(SeriesDocument, "not_supported", gap | {"samples": []})
            run.gaps.append((participant, series))

    def documents(self) -> list[RunDocument]:
        return [run.document() for run in self._runs.values()]

    def _count_series(self, more: int) -> None:
        self._series_count += more
        if self._series_count > MAX_SERIES:
            raise InputError(f"the file is over the limit of {MAX_SERIES:,} series; split it by run")


def _row(names: Iterable[str], cells: Cells) -> Row:
    return {name: unguard(text.strip()) for name, text in zip(names, cells, strict=True)}


def _read_json(column: str, text: str, shape: Callable[[Any], Any] = lambda value: value) -> Any:
    try:
        return shape(json.loads(text)) if text else None
    except (ValueError, TypeError, RecursionError):
        raise InputError(f"{column} is not the JSON that the export wrote; clear the cell") from None


def _label(text: str) -> UUID | str:
    try:
        return UUID(text)
    except ValueError:
        return text


def _check_distinct(name: str, others: Iterable[str]) -> None:
    for other in others:
        if loose_spelling(other) == loose_spelling(name):
            raise InputError(
                f"backend {quote(name)} is almost the same as {quote(other)} above; "
                "use the same spelling, or a clearly different name"
            )


def _check_same(row: Row, first: Row, columns: dict[str, str], whole: str) -> None:
    for name in columns:
        if row[name] != first[name]:
            here, above = (quote(str(each[name] or "")) for each in (row, first))
            raise InputError(
                f"{name} is {here}, but an earlier row of the same {whole} has {above}; "
                "is this row from another run?"
            )


def _drop_coarse_times(series: SeriesDocument) -> None:
    """Throughput is computed from start times, and would be wrong from ones that lost their fractions."""
    if series.case.kind.load:
        times = [sample.started_at for sample in series.samples if sample.started_at]
        if times and not any(time.microsecond for time in times):
            series.samples = [replace(sample, started_at=None) for sample in series.samples]
