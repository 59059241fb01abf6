"""Computes again an earlier release's summaries, audits and verdicts. Migrations change only tables."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from django.db import connection, transaction
from django.db.models import Count
from pydantic import ValidationError

from dashboard.installation.older_summaries import current_summary
from dashboard.presentation.wrapping import say
from measurements.claims.assessing import reassess_all
from measurements.claims.models.evidence import JUDGEMENT_VERSION, Assessment
from measurements.formats.older_facts import current_facts
from measurements.jobs.audit import AUDIT_VERSION
from measurements.jobs.models import Job
from measurements.jobs.storing import audit_again
from measurements.models import Participant, Series, StoredSample
from measurements.models.results import ROWS_PER_FETCH
from measurements.samples import SAMPLE_FIELDS, Sample, Status
from measurements.statistics.summary import SUMMARY_VERSION, Summary
from measurements.storage.bulk import update_rows

# One transaction's worth: about a second of work, and the most that an interruption loses.
SERIES_PER_BATCH = 500
SAMPLES_PER_BATCH = 20_000
SECONDS_BETWEEN_REPORTS = 5


def upgrade_summaries() -> None:
    """Goes on from where an interrupted upgrade stopped. The caller keeps other processes out."""
    outdated = Series.objects.filter(summary_version__lt=SUMMARY_VERSION)
    if not (total := outdated.count()):
        return
    say(
        f"Updating {total:,} results from an earlier version. "
        "If you interrupt this, the next command will resume it."
    )
    sizes = list(outdated.values_list("pk").annotate(Count("samples")).order_by("pk"))
    done, reported_at = 0, time.monotonic()
    for batch in _batches(sizes):
        if time.monotonic() - reported_at > SECONDS_BETWEEN_REPORTS:
            say(f"Updated {done:,} of {total:,} results.")
            reported_at = time.monotonic()
        with transaction.atomic():
            _upgrade(batch)
            done += len(batch)
            if done == len(sizes):
                # With the last batch, so that no interruption leaves old verdicts on new summaries.
                _finish()
    say(f"Updated {done:,} results.")


def upgrade_audits() -> None:
    for pk in Job.objects.filter(audit_version__lt=AUDIT_VERSION).values_list("pk", flat=True):
        job = Job.objects.get(pk=pk)
        say(f"Updating job {job} from an earlier version.")
        audit_again(job)


def upgrade_verdicts() -> None:
    if Assessment.objects.filter(version__lt=JUDGEMENT_VERSION).exists():
        _judge_claims()


def _batches(sizes: Iterable[tuple[int, int]]) -> Iterator[list[int]]:
    batch: list[int] = []
    samples = 0
    for series_id, size in sizes:
        if len(batch) == SERIES_PER_BATCH or samples >= SAMPLES_PER_BATCH:
            yield batch
            batch, samples = [], 0
        batch.append(series_id)
        samples += size
    yield batch


def _upgrade(ids: Sequence[int]) -> None:
    """In bulk, since queries for each series would take longer than summarising it."""
    batch = Series.for_reading().filter(pk__in=ids)
    samples = _samples_of(ids)
    updates = []
    for series in batch.prefetch_related("participant__run"):
        with _unless_damaged(f"{series} in run {series.participant.run}"):
            summary = _summary_of(series, samples[series.pk])
            derived = Series.derived_fields(series.participant, series.case, summary)
            updates.append(
                {"id": series.pk, "stored_summary": summary and summary.model_dump_json(), **derived}
            )
    update_rows(Series, updates)
    _upgrade_facts(Participant.objects.filter(pk__in=batch.values("participant")))
    # Those that are damaged, or every command would try them again.
    batch.filter(summary_version__lt=SUMMARY_VERSION).update(summary_version=SUMMARY_VERSION)


def _upgrade_facts(participants: Iterable[Participant]) -> None:
    changed = []
    for each in participants:
        with _unless_damaged(f"the facts of {each}"):
            if (facts := current_facts(each.facts, each.driver, each.options)) != each.facts:
                each.recorded_facts = facts.model_dump(mode="json")
                changed.append(each)
    Participant.objects.bulk_update(changed, ["recorded_facts"])


def _samples_of(ids: Sequence[int]) -> dict[int, list[Sample]]:
    found: dict[int, list[Sample]] = {series_id: [] for series_id in ids}
    rows = StoredSample.objects.filter(series__in=ids).values_list("series", *SAMPLE_FIELDS)
    for series_id, trial, metric, status, *rest in rows.iterator(chunk_size=ROWS_PER_FETCH):
        found[series_id].append(Sample(trial, metric, Status(status), *rest))
    return found


def _summary_of(series: Series, samples: list[Sample]) -> Summary | None:
    # An interrupted prune leaves some of the samples, which must not be taken for all.
    if samples and not series.participant.run.pruned_at:
        return series.participant.summarize(series.case, samples)
    text, run = series.summary_text, series.participant.run
    return None if text is None else current_summary(text, runs_once=bool(run.conditions.tasks))


def _judge_claims() -> None:
    with _unless_damaged("the claims' verdicts"):
        reassess_all()
    # Those that are damaged, or every command would try them again.
    Assessment.objects.update(version=JUDGEMENT_VERSION)


def _finish() -> None:
    _judge_claims()
    # Every row has changed, and the board's query needs a plan that knows it.
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(f"ANALYZE {Series._meta.db_table}")


@contextmanager
def _unless_damaged(what: str) -> Iterator[None]:
    """Every command waits for the upgrade, so one bad row must not lock the user out of all the others."""
    try:
        yield
    except (KeyError, ValidationError) as error:
        say(f"Could not update {what}, because stored data is damaged: {repr(error).splitlines()[0]}")
