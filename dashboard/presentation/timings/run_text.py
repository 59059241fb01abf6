"""A whole run, as `envtax measure` prints it."""

from collections.abc import Iterator

from dashboard.presentation.marks import case_marks, grouped_notes, mark_notes, mark_texts, marks_of
from dashboard.presentation.text import as_text, status_with_error, step_lines, table
from dashboard.presentation.timings.capacity import SearchView
from dashboard.presentation.timings.images_text import image_lines, task_lines
from dashboard.presentation.timings.load_details import load_details
from dashboard.presentation.timings.rollouts import rollouts_table
from measurements import units
from measurements.image_report import image_report, unsupported_tasks
from measurements.models import Run, Series
from measurements.samples import PART_OF, Case, in_metric_order
from measurements.scenarios import TOTAL
from measurements.selection.result import Result
from measurements.selection.runs import results_of_run


def cannot_run(problem: str, remedy: str) -> str:
    return f"cannot run: {problem.removesuffix('.')}." + (f" To fix it: {remedy}" if remedy else "")


def backends_without_result(run: Run) -> list[str]:
    succeeded = Series.objects.filter(participant__run=run, outcome=Series.Outcome.SUCCEEDED)
    return [each.name for each in run.participants.exclude(pk__in=succeeded.values("participant"))]


def run_report(run: Run) -> str:
    lines = [f"Run {run.pk} {status_with_error(run)}."]
    if run.status == Run.Status.QUEUED:
        return as_text(lines)
    results = results_of_run(run)
    participants = [each.participant for each in results.backends]
    rows = [
        (
            each.name,
            cannot_run(each.problem, each.remedy) if each.problem else ", ".join(mark_texts(marks_of(each))),
        )
        for each in participants
    ]
    lines += ["", *table(["backend", "marks"], rows)]
    lines += grouped_notes((each.name, mark_notes(marks_of(each))) for each in participants)
    if view := SearchView.of(run, results):
        rows_of_windows = [[cell.plain for cell in row] for row in view.rows]
        return as_text([*lines, "", *table(view.headings, rows_of_windows), "", view.headline, *view.notes])
    for case in results.cases:
        lines += ["", *_case_lines(case, [result for result in results.of(case) if result.series])]
    if cases := results.cases:
        if run.conditions.tasks:
            lines += [*task_lines(image_report(run, cases[0], TOTAL)), *unsupported_tasks(participants)]
        else:
            lines += image_lines(image_report(run, cases[0]), cases[0])
        lines += [
            "",
            "Times are medians. To check whether a difference is significant, run `envtax compare A B`.",
        ]
    return as_text(lines)


def _case_lines(case: Case, results: list[Result]) -> list[str]:
    measured = {metric for result in results if result.summary for metric in result.summary.metrics}
    metrics = in_metric_order(measured - PART_OF.keys())
    rows = [
        [
            result.name,
            *(_median(result, metric) for metric in metrics),
            f"{summary.failed} of {summary.trials}",
        ]
        for result in results
        if (summary := result.summary)
    ]
    return [
        *(table([str(case), *metrics, "failed"], rows) if rows else [str(case)]),
        *(f"  {note}" for note in grouped_notes((result.name, _notes(result)) for result in results)),
        *_rollouts_lines(results),
        *step_lines(results),
    ]


def _rollouts_lines(results: list[Result]) -> list[str]:
    lines = []
    for found in filter(None, [rollouts_table(results), *load_details(results)]):
        rows = [
            [row.result.name, *(cell.plain.replace("\n", "; ") for cell in row.cells)] for row in found.rows
        ]
        lines += ["", *table(["backend", *found.headings], rows)]
    return lines


def _median(result: Result, metric: str) -> str:
    found = result.metric(metric)
    return units.duration(found.median_ms if found else None)


def _notes(result: Result) -> Iterator[str]:
    if not (result.summary and result.series):
        yield result.why_none()
        return
    for reason in dict.fromkeys(result.series.unsupported_metrics.values()):
        yield f"not supported: {reason}"
    for failure in result.summary.failures[:1]:
        yield f"{failure.metric} failed: {failure.cause}"
    yield from mark_notes(case_marks(result))
