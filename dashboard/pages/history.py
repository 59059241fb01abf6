"""One backend's results run by run, each compared with the last run that had the same conditions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.http import Http404, HttpRequest, HttpResponseBadRequest, HttpResponseBase, QueryDict
from django.utils.http import urlencode
from django.views.decorators.http import require_safe

from dashboard.charts.history import RunPoint, history_figure
from dashboard.pages.export import csv_response
from dashboard.pages.paging import PagedForm
from dashboard.presentation.links import export_url
from dashboard.presentation.marks import Mark, Marked, Marking, all_marks
from measurements.formats.cells import cells
from measurements.models import Participant, Run, Series
from measurements.samples import SUMMARY_METRICS, Case
from measurements.scenarios import TOTAL
from measurements.selection.cases import cases_of
from measurements.selection.likeness import changed_conditions, differences
from measurements.selection.result import Result
from measurements.statistics.comparison import Comparison, Verdict
from measurements.statistics.metric import MetricSummary

RUNS_A_PAGE = 24  # a day of hourly runs; each costs a summary and a comparison
LOOK_BACK = 8  # so that a page's oldest runs still find a comparable run when hosts take turns
COLUMNS = (
    *("run", "created_at", "status", "backend", "case", "metric"),
    *("median_ms", "median_low_ms", "median_high_ms", "trials", "failed"),
    *("compared_with", "verdict", "ratio", "ratio_low", "ratio_high", "host", "marks", "no_result"),
)


@dataclass
class HistoryRow:
    result: Result
    figures: MetricSummary | None
    """None unless it has a median; `why_none` then says why."""
    why_none: str
    earlier: "HistoryRow | None" = None
    comparison: Comparison | None = None

    @cached_property
    def marks(self) -> list[Marked]:
        """The backend's last check is of today, and says nothing of one run."""
        return [each for each in all_marks(self.result) if each.mark is not Mark.LAST_CHECK_FAILED]

    @property
    def is_change(self) -> bool:
        return self.comparison is not None and self.comparison.verdict in (Verdict.FASTER, Verdict.SLOWER)

    @property
    def also_changed(self) -> list[str]:
        """Names alone, since an option's value may not be a visitor's to see."""
        if self.earlier is None:
            return []
        ours, theirs = self.result, self.earlier.result
        return list(changed_conditions(ours.participant, theirs.participant, ours.case.scenario))


def history_section(name: str, query: QueryDict) -> dict[str, Any]:
    ids = Participant.objects.filter(name=name).newest_first().values_list("pk", flat=True)
    page = PagedForm(query).page_of(ids, RUNS_A_PAGE)
    first = (page.number - 1) * RUNS_A_PAGE
    window = Participant.objects.filter(pk__in=list(ids[first : first + RUNS_A_PAGE + LOOK_BACK]))
    participants = list(window.select_related("run", "backend").defer("run__request").newest_first())

    cases = {str(case): case for case in cases_of(participants)}
    form = PagedForm(query, case=cases, metric=SUMMARY_METRICS)
    case = cases.get(form.chosen("case")) or next(iter(cases.values()), Case("warm"))
    metric = form.chosen("metric", "startup")
    rows = _rows(participants, case, metric)
    points = _points(rows)
    marking = Marking((f"run {row.result.run}", row.marks) for row in rows)
    sampled = [row.result.series for row in rows if row.result.series and not row.result.run.pruned_at]
    return {
        "form": form,
        "page": page,
        "case": case if cases else None,
        "metric": metric,
        "rows": rows,
        "marked_rows": [(row, marking.on_row(row.marks)) for row in rows],
        "marking": marking,
        "compared": any(row.comparison for row in rows),
        "changes": [row for row in rows if row.is_change],
        "figure": history_figure(name, metric, points) if len(points) > 1 else None,
        "csv_query": urlencode({"case": str(case), "metric": metric, "page": page.number}),
        "samples_url": sampled and export_url("samples", sampled, [] if metric == TOTAL else [metric]),
    }


@require_safe
def history_download(request: HttpRequest, name: str) -> HttpResponseBase:
    section = history_section(name, request.GET)
    if not section["rows"]:
        raise Http404("no result has this name")
    if errors := section["form"].errors:
        return HttpResponseBadRequest(errors.as_text(), content_type="text/plain; charset=utf-8")
    records = (_record(row, section["metric"]) for row in section["rows"])
    lines = [COLUMNS, *([record.get(column) for column in COLUMNS] for record in records)]
    return csv_response(request, "history", (f"{cells(line)}\n".encode() for line in lines))


def _record(row: HistoryRow, metric: str) -> dict[str, object]:
    result, run = row.result, row.result.run
    record: dict[str, object] = {"run": run.pk, "created_at": run.created_at, "status": run.status}
    record |= {"backend": result.name, "case": str(result.case), "metric": metric}
    # This column has never held the link's rate.
    marks = (each.mark.text if each.mark is Mark.LIMITED_LINK else each.text for each in row.marks)
    record |= {"host": run.conditions.host.name, "marks": ", ".join(marks)}
    if not (row.figures and result.summary):
        return record | {"no_result": row.why_none}
    record |= {name: getattr(row.figures, name) for name in ("median_ms", "median_low_ms", "median_high_ms")}
    record |= {"trials": result.summary.trials, "failed": result.summary.failed}
    if row.earlier and (change := row.comparison):
        record |= {"compared_with": row.earlier.result.run.pk, "verdict": change.verdict.value}
        record |= {"ratio": change.ratio, "ratio_low": change.low, "ratio_high": change.high}
    return record


def _rows(newest_first: Sequence[Participant], case: Case, metric: str) -> list[HistoryRow]:
    """Rows for the first page of these. The rest serve only as earlier runs to compare with."""
    in_case = Series.for_reading().filter(participant__in=newest_first, **case.keys)
    series_by_participant = {series.participant_id: series for series in in_case}

    rows: list[HistoryRow] = []
    waiting: list[HistoryRow] = []
    for place, participant in enumerate(newest_first):
        if place >= RUNS_A_PAGE and not waiting:
            break
        if series := series_by_participant.get(participant.pk):
            series.participant = participant
        result = Result(participant.name, participant, case, series)
        rows.append(row := HistoryRow(result, result.metric(metric), result.why_none(metric)))
        if row.figures is None or result.run.status != Run.Status.FINISHED:
            continue
        for later in waiting:
            if _follows(later.result, result):
                later.earlier, later.comparison = row, later.result.over(result, metric)
        waiting = [later for later in waiting if later.earlier is None] + [row] * (place < RUNS_A_PAGE)
    return rows[:RUNS_A_PAGE]


def _follows(later: Result, earlier: Result) -> bool:
    return later.run.origin == earlier.run.origin and not differences(
        later.participant, earlier.participant, later.case.scenario
    )


def _points(rows: Sequence[HistoryRow]) -> list[RunPoint]:
    """Finished runs only, oldest first."""
    points: dict[Result, RunPoint] = {}
    for row in reversed(rows):
        run = row.result.run
        if row.figures and run.status == Run.Status.FINISHED:
            earlier = points.get(row.earlier.result) if row.earlier else None
            change = row.comparison.verdict.value if row.comparison and row.is_change else ""
            points[row.result] = RunPoint(run.short_id, run.measured_at, row.figures, earlier, change)
    return list(points.values())
