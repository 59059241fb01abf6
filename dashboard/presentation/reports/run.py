"""A whole run, as `envtax measure` prints it."""

from collections.abc import Iterator

from dashboard.presentation.reports.images import image_lines
from dashboard.presentation.reports.text import as_text, marks, status_of, table
from measurements import units
from measurements.image_report import image_report
from measurements.models import Run, Series
from measurements.samples import METRICS, PART_OF, Case
from measurements.selection import cases_of, why_no_result
from measurements.summary import Summary


def cannot_run(problem: str, remedy: str) -> str:
    return f"cannot run: {problem.removesuffix('.')}." + (f" To mend it: {remedy}" if remedy else "")


def backends_without_result(run: Run) -> list[str]:
    series = Series.objects.filter(participant__run=run).select_related("participant")
    succeeded = {each.participant.name for each in series if not why_no_result(each.participant, each)}
    return [participant.name for participant in run.participants.all() if participant.name not in succeeded]


def run_report(run: Run) -> str:
    lines = [f"Run {run.pk} {status_of(run)}{': ' + run.error if run.error else ''}."]
    if run.status == Run.Status.QUEUED:
        return as_text(lines)
    participants = list(run.participants.all())
    notes = [
        (each.name, cannot_run(each.problem, each.remedy) if each.problem else ", ".join(marks(each)))
        for each in participants
    ]
    lines += ["", *table(["backend", "marks"], notes)]
    cases = cases_of(participants)
    for case in cases:
        lines += ["", *_case_lines(run, case)]
    if cases:
        lines += image_lines(image_report(run, cases[0]), cases[0])
        lines += ["", "Times are medians. `envtax compare A B` says how sure a difference is."]
    return as_text(lines)


def _case_lines(run: Run, case: Case) -> list[str]:
    in_run = Series.objects.filter(participant__run=run, scenario=case.scenario).select_related("participant")
    series = [each for each in in_run.order_by("participant") if each.case == case]
    summaries = {each.participant.name: each.summary for each in series if each.summary}
    measured = {metric for summary in summaries.values() for metric in summary.metrics}
    metrics = [metric for metric in METRICS if metric in measured and metric not in PART_OF]
    rows = [
        [name, *(_median(summary, metric) for metric in metrics), f"{summary.failed} of {summary.trials}"]
        for name, summary in summaries.items()
    ]
    names_by_note: dict[str, list[str]] = {}
    for each in series:
        for note in _notes(each):
            names_by_note.setdefault(note, []).append(each.participant.name)
    return [
        *(table([str(case), *metrics, "failed"], rows) if rows else [str(case)]),
        *(f"  {', '.join(names)}: {note}" for note, names in names_by_note.items()),
    ]


def _median(summary: Summary, metric: str) -> str:
    return units.duration(summary.metrics[metric].median_ms if metric in summary.metrics else None)


def _notes(series: Series) -> Iterator[str]:
    if not series.summary:
        yield why_no_result(series.participant, series)
        return
    for reason in dict.fromkeys(series.unsupported_metrics.values()):
        yield f"not supported: {reason}"
    for failure in series.summary.failures[:1]:
        yield f"{failure.metric} failed: {failure.cause}"
    if series.summary.client_limited:
        yield "limited by our own client, which began trials late"
