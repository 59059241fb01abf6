"""One case of one run, for the run's page and for `envtax measure`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from dashboard.presentation.exhibit import Exhibit, failures_cell, median_cell
from dashboard.presentation.marks import Mark, case_marks, grouped_notes
from dashboard.presentation.table import Row, Table
from dashboard.presentation.timings.load_details import load_details
from dashboard.presentation.timings.rollouts import over_time
from dashboard.presentation.timings.steps import step_tables
from measurements.models import Series
from measurements.samples import PART_OF, Case, in_metric_order
from measurements.scenarios import TOTAL
from measurements.selection.result import Result
from measurements.selection.results import Results


def metrics_of(results: Sequence[Result]) -> list[str]:
    present = {
        metric
        for each in results
        if each.series
        for metric in (*each.series.unsupported_metrics, *(each.summary.metrics if each.summary else ()))
    }
    # A part is on the series' own page, unless it is all that there is.
    metrics = [metric for metric in in_metric_order(present) if PART_OF.get(metric) not in present]
    return sorted(metrics, key=lambda metric: (metric == TOTAL, metric == "teardown"))


@dataclass(frozen=True)
class CaseResults:
    case: Case
    results: list[Result]

    def table(self) -> Table:
        metrics = metrics_of(self.results)
        rows = [_row(each, metrics) for each in self.results]
        return Table(f"Median times under {self.case}", [*metrics, "failed trials"], rows, explained=True)

    def notes(self) -> list[str]:
        return unsupported_notes(self.results)

    @cached_property
    def over_time(self) -> Exhibit | None:
        return over_time(self.results)

    def more_tables(self) -> list[Table]:
        return [*load_details(self.results), *step_tables(self.results)]


def case_tables(results: Results, cases: Sequence[Case]) -> list[CaseResults]:
    results.load(cases)
    return [CaseResults(case, [each for each in results.of(case) if each.series]) for case in cases]


def unsupported_notes(results: Sequence[Result]) -> list[str]:
    """Explains each cell that says "not supported"."""
    return grouped_notes(
        (each.name, _lacking(each.series)) for each in results if each.series and each.summary
    )


def _lacking(series: Series) -> list[str]:
    by_reason = grouped_notes((metric, [reason]) for metric, reason in series.unsupported_metrics.items())
    return [f"no support for {each}" for each in by_reason]


def _row(result: Result, metrics: Sequence[str]) -> Row:
    if not result.summary:
        return Row(result, why_empty=result.why_none())
    # The run's status is said once, at the top.
    marks = [each for each in case_marks(result) if each.mark is not Mark.PARTIAL_RUN]
    if not any(map(result.metric, metrics)):
        return Row(result, [failures_cell(result)], result.why_none(), marks=marks)
    return Row(result, [*(median_cell(result, each) for each in metrics), failures_cell(result)], marks=marks)
