"""Write the summary CSV, from stored summaries alone."""

import heapq
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from uuid import UUID

from measurements.formats.cells import cells
from measurements.formats.columns import OF_BACKEND, OF_RUN, values_of
from measurements.formats.scope import RunBatch, Scope
from measurements.models import Participant, Series
from measurements.samples import CASE_FIELDS, SUMMARY_METRICS
from measurements.selection.result import absence_of
from measurements.statistics.summary import Summary
from measurements.statistics.windows.rollouts import RolloutsSummary

_OF_METRIC = ("trials", "failed", "median_ms", "median_low_ms", "median_high_ms", "p95_ms", "p99_ms")
_OF_LOAD = ("sandboxes_per_second", "client_limited", "late_p95_ms", "idle_memory_bytes")
_OF_DRIFT = {"drifted": "flagged", "drift": "ratio", "drift_low": "low", "drift_high": "high"}
_OF_ROLLOUTS = (
    "rollouts_per_minute",
    "mean_in_flight",
    "lost",
    "reset",
    "observed_tax_low",
    "observed_tax_high",
)
_OF_COST = ("peak_memory_bytes", "cpu_seconds", "bytes_written")
_OF_SEARCH = ("capacity", "first_over", "limited_by")
COLUMNS = (
    *("run", "backend", "origin", "scenario", "concurrency", "metric", *_OF_METRIC, "cache", "variant"),
    *("samples", "units", "not_supported", "bytes_fetched", "bytes_published", *_OF_LOAD),
    *OF_RUN,
    *OF_BACKEND,
    *("busy_host", "unwarmed_trials", *_OF_ROLLOUTS, *_OF_COST, *_OF_SEARCH),
    *(*_OF_DRIFT, "observed_tax"),
)
# A stored summary is tens of kilobytes.
SERIES_PER_FETCH = 50

Row = dict[str, object]
Part = tuple[Participant, list[Row]]


def summary_csv(scope: Scope) -> Generator[bytes, None, None]:
    yield f"{cells(COLUMNS)}\n".encode()
    for batch in scope.batches():
        for participant, rows in heapq.merge(_measured(scope, batch), _unable(scope, batch), key=_file_order):
            shared = _of_participant(participant)
            yield "".join(f"{cells(map((shared | row).get, COLUMNS))}\n" for row in rows).encode()


def _file_order(part: Part) -> tuple[object, ...]:
    participant, _ = part
    return participant.run.created_at, participant.run_id, participant.pk


def _measured(scope: Scope, batch: RunBatch) -> Iterator[Part]:
    for series in _fetched(batch):
        case = {name: getattr(series, name) for name in CASE_FIELDS}
        yield (
            batch.participants[series.participant_id],
            [case | row for row in _results(series, scope.metrics)],
        )


def _fetched(batch: RunBatch) -> Iterator[Series]:
    """Not with `iterator()`, whose cursor would stay open for as long as a download takes."""
    ids = list(batch.series.values_list("pk", flat=True))
    for start in range(0, len(ids), SERIES_PER_FETCH):
        some = ids[start : start + SERIES_PER_FETCH]
        found = Series.objects.in_bulk(some)
        yield from (found[pk] for pk in some if pk in found)


def _unable(scope: Scope, batch: RunBatch) -> list[Part]:
    """A backend that could not run has a row in each case of its run that it lacks, so no filter hides it."""
    unable = list(scope.unable.filter(run__in=batch.runs).prefetch_related("run"))
    series = Series.objects.filter(scope.cases, participant__run__in={each.run_id for each in unable})
    holders: dict[UUID, dict[tuple[object, ...], set[int]]] = defaultdict(dict)
    for run_id, participant_id, *case in series.values_list("participant__run", "participant", *CASE_FIELDS):
        holders[run_id].setdefault(tuple(case), set()).add(participant_id)
    parts = []
    for participant in unable:
        reason: Row = {"not_supported": str(absence_of(participant, None))}
        cases = holders[participant.run_id]
        lacking = [
            dict(zip(CASE_FIELDS, case, strict=True)) for case in cases if participant.pk not in cases[case]
        ]
        # Where no backend ran there is no case to name.
        parts.append((participant, [case | reason for case in lacking] if cases else [reason]))
    return sorted(parts, key=_file_order)


def _of_participant(participant: Participant) -> Row:
    row = values_of(participant)
    if search := participant.run.conditions.capacity_search:
        row |= {name: getattr(search, name) for name in _OF_SEARCH}
    return row


def _results(series: Series, metrics: Sequence[str]) -> Iterator[Row]:
    if series.unsupported:
        yield {"not_supported": series.unsupported}
        return
    summary = series.summary
    for metric in (each for each in SUMMARY_METRICS if each in metrics):
        if summary and (figures := summary.metrics.get(metric)):
            row = {name: getattr(figures, name) for name in (*_OF_METRIC, "samples", "units")}
            if figures.drift:
                row |= {column: getattr(figures.drift, name) for column, name in _OF_DRIFT.items()}
            yield {"metric": metric} | row | _beside(metric, summary)
        elif summary and summary.unwarmed_trials and metric == "startup":
            # No trial was warm, so there are no figures. Without this row the series would vanish.
            yield {"metric": metric} | _beside(metric, summary)
        elif reason := series.unsupported_metrics.get(metric):
            yield {"metric": metric, "not_supported": reason}


def _beside(metric: str, summary: Summary) -> Row:
    """Each figure of a whole series is on one row, so that summing a column counts nothing twice."""
    row: Row = {"client_limited": summary.client_limited}
    if summary.host_busy_share is not None:
        row["busy_host"] = summary.busy_host
    if metric == "startup":
        row |= {name: getattr(summary, name) for name in (*_OF_LOAD, "unwarmed_trials")}
        row["bytes_fetched"] = summary.bytes_to_first_output and summary.bytes_to_first_output.median
    if metric == "startup" and summary.rollouts:
        row |= _of_rollouts(summary.rollouts)
    if metric == "publish":
        row["bytes_published"] = summary.bytes_published and summary.bytes_published.median
    return row


def _of_rollouts(rollouts: RolloutsSummary) -> Row:
    row: Row = {"rollouts_per_minute": rollouts.per_minute, "mean_in_flight": rollouts.mean_in_flight}
    row |= {
        "lost": rollouts.lost.count if rollouts.lost else 0,
        "reset": rollouts.reset.count if rollouts.reset else 0,
    }
    if rollouts.cost:
        row |= {name: getattr(rollouts.cost, name) for name in _OF_COST}
    if seen := rollouts.observed:
        row |= {"observed_tax": seen.tax, "observed_tax_low": seen.low, "observed_tax_high": seen.high}
    return row
