"""Summarises again the series that an earlier release stored, since migrations change only the tables."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from django.db import connection, transaction
from pydantic import ValidationError

from measurements.claims.assessing import reassess_all
from measurements.models import Series
from measurements.samples import Sample
from measurements.scenarios import TOTAL
from measurements.statistics.metric import summarize_times
from measurements.statistics.trials import Trials
from measurements.summary import SUMMARY_VERSION, Summary, summarize

# One transaction's worth, and so the most that an interruption loses.
SERIES_PER_BATCH = 200
SECONDS_BETWEEN_REPORTS = 5


def upgrade_summaries() -> None:
    """Goes on from where an interrupted upgrade stopped. The caller keeps other processes out."""
    outdated = Series.objects.filter(summary_version__lt=SUMMARY_VERSION)
    # Sorted here, so that the database answers every later command from the index of versions.
    ids = sorted(outdated.order_by().values_list("pk", flat=True))
    if not ids:
        return
    say(f"Updating {len(ids):,} results from an earlier version. If interrupted, the next command continues.")
    reported_at = time.monotonic()
    for start in range(0, len(ids), SERIES_PER_BATCH):
        if time.monotonic() - reported_at > SECONDS_BETWEEN_REPORTS:
            say(f"Updated {start:,} of {len(ids):,} results.")
            reported_at = time.monotonic()
        with transaction.atomic():
            _upgrade(ids[start : start + SERIES_PER_BATCH])
            if start + SERIES_PER_BATCH >= len(ids):
                # With the last batch, so that no interruption leaves old verdicts on new summaries.
                _finish()
    say(f"Updated {len(ids):,} results.")


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _upgrade(ids: Sequence[int]) -> None:
    for series in Series.for_reading().filter(pk__in=ids).select_related("participant__run"):
        with _unless_damaged(f"{series} in run {series.participant.run}"):
            series.store_summary(_summary_of(series))
    # A damaged one is not tried again by every command.
    Series.objects.filter(pk__in=ids, summary_version__lt=SUMMARY_VERSION).update(
        summary_version=SUMMARY_VERSION
    )


def _summary_of(series: Series) -> Summary | None:
    # An interrupted prune leaves some of the samples, which must not be taken for all.
    samples = [] if series.participant.run.pruned_at else list(series.read_samples())
    if samples:
        return summarize(series.case, samples)
    return series.summary and _with_total(series.summary)


def _with_total(summary: Summary) -> Summary:
    """A pruned episode is ranked by its trials' whole times, which format 1 kept, but not as a metric."""
    if TOTAL not in summary.case.kind.metrics or TOTAL in summary.metrics:
        return summary
    kept = dict(summary.trial_ms or ())
    timed = {trial: [ms] for trial, ms in enumerate(kept.get("unit_values", ()))}
    stand_ins = Trials(
        summary.case, (Sample(trial, "startup", duration_ms=ms) for trial, [ms] in timed.items())
    )
    counts = {"trials": summary.trials, "failed": summary.failed, "samples": summary.trials - summary.failed}
    # The times are sorted, so they say nothing of drift.
    total = summarize_times(stand_ins, timed, set()).model_copy(update=kept | counts | {"drift": None})
    return summary.model_copy(update={"metrics": summary.metrics | {TOTAL: total}})


def _finish() -> None:
    with _unless_damaged("the claims' verdicts"):
        reassess_all()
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
