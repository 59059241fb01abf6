"""Drops old runs' raw samples. Their summaries stay, and so does every run that a claim rests on."""

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from measurements.claims.citations import cited_runs
from measurements.claims.models import Claim
from measurements.models import Run, Series, StoredSample

# One transaction's worth. On SQLite, a run in progress waits for it.
SAMPLES_PER_BATCH = 10_000


@dataclass(frozen=True)
class Pruned:
    runs: int
    samples: int
    kept_as_evidence: int


def prune(ended_before: datetime, dry_run: bool = False) -> Pruned:
    """Also finishes the runs that an interrupted prune left."""
    old = Run.objects.exclude(status__in=Run.ACTIVE).filter(finished_at__lt=ended_before, pruned_at=None)
    has_samples = Exists(StoredSample.objects.filter(series__participant__run=OuterRef("pk")))
    due = Run.objects.filter(Q(pk__in=old) | Q(pruned_at__isnull=False), has_samples)
    runs = samples = 0
    for run_id in list(due.exclude(pk__in=cited_runs()).order_by("created_at").values_list("pk", flat=True)):
        if dry_run or _mark(run_id):
            runs += 1
            samples += _samples_of(run_id).count() if dry_run else _drop_samples(run_id)
    return Pruned(runs, samples, old.filter(pk__in=cited_runs()).count())


def _mark(run_id: UUID) -> bool:
    """Before its first sample goes, so that what is left is never taken for the whole."""
    with transaction.atomic():
        # A claim is judged under its row's lock, so none can come to cite the run meanwhile.
        list(Claim.objects.select_for_update().order_by("pk").values_list("pk"))
        if cited_runs().filter(pk=run_id).exists():
            return False
        Run.objects.filter(pk=run_id, pruned_at=None).update(pruned_at=timezone.now())
        return True


def _samples_of(run_id: UUID) -> QuerySet[StoredSample]:
    series = Series.objects.filter(participant__run=run_id).values_list("pk", flat=True)
    return StoredSample.objects.filter(series__in=series)


def _drop_samples(run_id: UUID) -> int:
    dropped = 0
    for series in list(Series.objects.filter(participant__run=run_id).values_list("pk", flat=True)):
        remaining = StoredSample.objects.filter(series=series).values_list("pk", flat=True)
        # Fetched first: as a subquery, PostgreSQL may run it again for every row of the table.
        while batch := list(remaining[:SAMPLES_PER_BATCH]):
            dropped += StoredSample.objects.filter(pk__in=batch).delete()[0]
    return dropped
