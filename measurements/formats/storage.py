"""Run documents into the database, whole and once, and stored runs back out as documents."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal

from django.db import IntegrityError, transaction
from django.utils import timezone

from measurements.errors import InputError
from measurements.formats.checks import parse
from measurements.formats.document import ParticipantDocument, RunDocument, RunHeader, SeriesDocument
from measurements.formats.older_facts import current_facts
from measurements.models import Participant, Run, Series
from measurements.models.signals import runs_ended
from measurements.samples import Origin, Sample
from measurements.storage.bulk import reserve_ids, write_rows
from measurements.storage.sample_table import write_series

ForeignOrigin = Literal[Origin.IMPORTED, Origin.UPLOADED]

_PARTICIPANT_FIELDS = [name for name in ParticipantDocument.model_fields if name not in ("facts", "series")]
_SERIES_FIELDS = [name for name in SeriesDocument.model_fields if name != "samples"]


class RunConflictError(InputError):
    """The document's ID belongs to a stored run that holds other results."""


@dataclass(frozen=True)
class StoredRun:
    run: Run
    is_new: bool
    """False where the run was here already, and nothing was written."""

    def __str__(self) -> str:
        pruned = ", whose samples were pruned and are not restored" if self.run.pruned_at else ""
        return f"{'stored' if self.is_new else 'already stored'} as run {self.run.id}{pruned}"


def store_runs(documents: Sequence[RunDocument], origin: ForeignOrigin) -> list[StoredRun]:
    """Store all of the runs or none. A stored run is never changed."""
    with transaction.atomic():
        # One order for everybody, so that two files with runs in common cannot deadlock.
        by_id = {each.id: _store_run(each, origin) for each in sorted(documents, key=lambda each: each.id)}
        if new := [each for each in documents if by_id[each.id].is_new]:
            _store_results([(by_id[each.id].run, each) for each in new])
    if new:
        runs_ended.send(Run, runs=[by_id[each.id].run for each in new])
    return [by_id[each.id] for each in documents]


def store_run(document: RunDocument, origin: ForeignOrigin) -> StoredRun:
    return store_runs([document], origin)[0]


def document_of(run: Run) -> RunDocument:
    if run.is_active:
        raise InputError(f"run {run} has not ended")
    if run.pruned_at:
        raise InputError(f"run {run} was pruned, and has no samples")
    participants = [
        {
            **_fields(participant, _PARTICIPANT_FIELDS),
            "facts": participant.facts,
            "series": [
                {**_fields(series, _SERIES_FIELDS), "samples": list(series.read_samples())}
                for series in participant.series.all()
            ],
        }
        for participant in run.participants.prefetch_related("series")
    ]
    fields = _fields(run, ("id", *RunHeader.model_fields))
    return parse(RunDocument, f"run {run}", {**fields, "participants": participants})


def _fields(source: object, names: Iterable[str]) -> dict[str, object]:
    return {name: getattr(source, name) for name in names}


def _store_run(document: RunDocument, origin: ForeignOrigin) -> StoredRun:
    """Its own row alone."""
    now = timezone.now()
    # Pages put runs in this order, and a date in the future must not hold the top for ever.
    dated = min(document.measured_at or now, now)
    try:
        # The primary key decides between two that arrive at once: the second waits here for the first.
        with transaction.atomic():
            run = Run.objects.create(
                **_fields(document, ("id", "status", "error", "started_at", "credit")),
                origin=origin.value,
                recorded_conditions=document.conditions.model_dump(mode="json"),
                created_at=dated,
                finished_at=document.finished_at or document.started_at or now,
            )
    except IntegrityError:
        run = Run.objects.get(pk=document.id)
        if not run.pruned_at and not _holds(run, document):
            raise RunConflictError(
                f"run {run} is already stored, with different names or samples, and a stored run is never "
                "changed; to replace it, delete that run in the admin first"
            ) from None
        return StoredRun(run, is_new=False)
    return StoredRun(run, is_new=True)


def _store_results(documents: Sequence[tuple[Run, RunDocument]]) -> None:
    stated = [(run, each) for run, document in documents for each in document.participants]
    # No link to a backend of the same name here: it need not be the same thing, and may be attested.
    participants = Participant.objects.bulk_create(
        (
            Participant(
                run=run,
                measured_at=run.measured_at,
                recorded_facts=current_facts(each.facts, each.driver, each.options).model_dump(mode="json"),
                **_fields(each, _PARTICIPANT_FIELDS),
            )
            for run, each in stated
        ),
        batch_size=500,
    )
    owners = [row for row, (_, each) in zip(participants, stated, strict=True) for _ in each.series]
    series = [series for _, each in stated for series in each.series]
    ids = reserve_ids(Series, len(series))
    # The server takes longer over the samples than we do, so a thread summarises them meanwhile.
    with ThreadPoolExecutor(1) as pool:
        rows = pool.submit(lambda: list(map(_series_row, ids, owners, series)))
        write_series(zip(ids, (each.samples for each in series), strict=True))
    if made := rows.result():
        write_rows(Series, list(made[0]), [list(row.values()) for row in made])


def _series_row(series_id: int, participant: Participant, series: SeriesDocument) -> dict[str, object]:
    summary = participant.summarize(series.case, series.samples) if series.samples else None
    return {
        "id": series_id,
        "participant_id": participant.pk,
        **Series.fields_of(series.case),
        "unsupported": series.unsupported,
        "unsupported_metrics": json.dumps(series.unsupported_metrics),
        "stored_summary": summary and summary.model_dump_json(),
        **Series.derived_fields(participant, series.case, summary),
    }


def _holds(run: Run, document: RunDocument) -> bool:
    """Whether the run has every sample of the document, which may be a filtered export of it."""
    stored = {
        (series.participant.name, series.case): series
        for series in Series.objects.filter(participant__run=run).select_related("participant")
    }
    for participant in document.participants:
        for series in participant.series:
            twin = stored.get((participant.name, series.case))
            if twin is None or not _outcomes(series.samples) <= _outcomes(twin.read_samples()):
                return False
    return True


def _outcomes(samples: Iterable[Sample]) -> Counter[tuple[object, ...]]:
    # A spreadsheet keeps 15 digits of a number.
    return Counter((s.trial, s.metric, s.status, f"{s.duration_ms or 0:.15g}") for s in samples)
