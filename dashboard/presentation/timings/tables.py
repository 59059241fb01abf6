"""One case's timings: medians and ranks, whole distributions, pairs, and the case against its twin."""

from collections.abc import Sequence
from functools import cached_property

from django.utils.text import capfirst

from dashboard.charts.dots import Dot, Dots, dot_chart
from dashboard.charts.figure import ChartLabel
from dashboard.charts.lines import distribution_chart
from dashboard.presentation.exhibit import (
    Exhibit,
    failures_cell,
    median_cell,
    ratio_cell,
    tail_cell,
    with_dates,
)
from dashboard.presentation.labels import chart_label
from dashboard.presentation.links import Link, csv_links
from dashboard.presentation.marks import Mark, Marked, Marking, across, case_marks, failure_marks, marks_of
from dashboard.presentation.table import Cell, Row, Table
from dashboard.presentation.timings.runs import metrics_of, unsupported_notes
from measurements.samples import METRICS, Case
from measurements.selection.cases import twins_of
from measurements.selection.result import Ranking, Result
from measurements.selection.results import Results
from measurements.statistics.ranking import Placing

MOST_PAIRED = 10  # pairs grow with the square, and a wider table cannot be read


class Timings:
    def __init__(self, results: Results, case: Case, metric: str = "") -> None:
        self.results, self.case = results, case
        twins = twins_of(case)
        both = case in twins.values() and all(twin in results.measured_cases for twin in twins.values())
        self.twins = twins if both else {}
        self.twin_names = list(self.twins)
        self.shown = self.twins or {"median": case}
        results.load(self.shown.values())
        known = metrics_of(results.of(case))
        self.metrics = [name for name in dict.fromkeys((*case.kind.metrics, *METRICS)) if name in known]
        measured = [name for name in self.metrics if any(each.metric(name) for each in results.of(case))]
        self.metric = metric or [*measured, *case.kind.metrics][0]

    @cached_property
    def rankings(self) -> list[Ranking]:
        return self.results.rankings(self.case, self.metric)

    @cached_property
    def ordered(self) -> list[Result]:
        return [result for ranking in self.rankings for _, result in ranking]

    @cached_property
    def table(self) -> Table:
        rows = [self._row(place, result) for ranking in self.rankings for place, result in ranking]
        caption = f"{capfirst(str(self.case))}: medians with their 95% intervals, ranked by {self.metric}"
        headings = [*(self.metrics or [self.metric]), "failed trials"]
        return with_dates(Table(caption, headings, rows, ranked=True, explained=True))

    def medians(self) -> Exhibit:
        charted = [
            each
            for each in self.ordered
            if any(self.results.beside(each, case).summary for case in self.shown.values())
        ]
        labels = self._chart_labels(charted)
        panels = {}
        for metric in self.metrics if charted else ():
            sets: dict[str, Dots] = {
                name: [_median_dot(self.results.beside(each, case), metric) for each in charted]
                for name, case in self.shown.items()
            }
            if any(isinstance(dot, Dot) for dots in sets.values() for dot in dots):
                panels[metric] = dot_chart(labels, sets)
        return Exhibit(panels, self.table)

    def csv_links(self) -> list[Link]:
        """Of what `medians` shows."""
        return csv_links(self.results, self.ordered, self.shown.values(), self.metrics or [self.metric])

    def against_twin(self) -> Table | None:
        if not self.twins:
            return None
        (cheap_name, cheap_case), (dear_name, dear_case) = self.twins.items()
        # A cold cache tells in startup, whatever the ranks go by.
        metric = "startup" if dear_name == "cold" and "startup" in self.metrics else self.metric
        others = [name for name in self.metrics if name != metric]
        other_name = cheap_name if self.case == dear_case else dear_name
        rows = []
        for result in self.ordered:
            cheap, dear = self.results.beside(result, cheap_case), self.results.beside(result, dear_case)
            other = dear if result is cheap else cheap
            if other.summary:
                ratio = ratio_cell(dear.over(cheap, metric), dear, metric)
                cells = [median_cell(cheap, metric), median_cell(dear, metric), ratio]
                cells += [*(median_cell(other, name) for name in others), failures_cell(other)]
                rows.append(Row(result, cells, marks=case_marks(other)))
            elif cheap.summary or dear.summary:
                rows.append(Row(result, why_empty=f"{other_name}: {other.why_none()}"))
        headings = [f"{cheap_name} {metric}", f"{dear_name} {metric}", f"{dear_name} / {cheap_name}"]
        headings += [f"{other_name} {name}" for name in (*others, "failed")]
        return Table(f"Medians with their 95% intervals, {cheap_name} and {dear_name}", headings, rows)

    def distributions(self) -> Exhibit | None:
        timed = [result for result in self.ordered if any(map(result.metric, self.metrics))]
        if not timed:
            return None
        metrics = [metric for metric in self.metrics if any(result.metric(metric) for result in timed)]
        panels = {}
        for metric in metrics:
            lines = [(chart_label(result), found) for result in timed if (found := result.metric(metric))]
            panels[metric] = distribution_chart(lines)
        return Exhibit(panels, _tails(timed, metrics), has_lines=True)

    def pairs(self) -> list[Table]:
        """One table for each group, since unlike conditions give no fair ratio."""
        tables = []
        for ranking in self.rankings:
            timed = [result for _, result in ranking if result.metric(self.metric)]
            caption = f"The row’s median {self.metric} divided by the column’s, with its 95% interval"
            if len(timed) > MOST_PAIRED:
                caption += (
                    f". These are the first {MOST_PAIRED} of {len(timed)}; choose backends to see others"
                )
            timed = timed[:MOST_PAIRED]
            if len(timed) > 1:
                rows = [Row(a, [self._pair(a, b) for b in timed], marks=failure_marks(a)) for a in timed]
                tables.append(Table(caption, [result.name for result in timed], rows))
        return tables

    def notes(self) -> list[str]:
        return unsupported_notes(self.ordered)

    def _row(self, place: Placing, result: Result) -> Row:
        marks = failure_marks(result) + case_marks(result)
        if not any(map(result.metric, self.metrics)):
            why = result.why_none(self.metric if result.summary else None)
            return Row(result, why_empty=why, marks=marks)
        cells = [*(median_cell(result, metric) for metric in self.metrics), failures_cell(result)]
        if place.rank is None and result.metric(self.metric) and not failure_marks(result):
            marks.append(Marked(Mark.NOT_RANKED, f"it is not ranked: {place.why_unranked}"))
        rank = f"{'=' if place.shared else ''}{place.rank or ''}"
        return Row(result, cells, rank=rank, marks=marks)

    def _chart_labels(self, charted: Sequence[Result]) -> list[ChartLabel]:
        """A dot says nothing of failures or of a late client, so its label must."""
        marks = {}
        for result in charted:
            twins = {name: self.results.beside(result, case) for name, case in self.shown.items()}
            marks[result] = across(
                {name: failure_marks(each) + case_marks(each) for name, each in twins.items()}
            )
        rows = ((each.name, marks_of(each.participant) + marks[each]) for each in charted)
        marking = Marking(rows, explained=False)
        return [chart_label(each, marks[each], marking) for each in charted]

    def _pair(self, a: Result, b: Result) -> Cell:
        if a is b:
            return Cell()
        return ratio_cell(a.over(b, self.metric), a, self.metric)


def _median_dot(result: Result, metric: str) -> Dot | str:
    found = result.metric(metric)
    if found is None or found.median_ms is None:
        return result.absence(metric).brief
    return Dot(found.median_ms, found.median_low_ms, found.median_high_ms)


def _tails(timed: Sequence[Result], metrics: Sequence[str]) -> Table:
    """Only the columns in which someone has a figure."""
    columns = {
        f"{metric} {tail}": [tail_cell(result, metric, tail) for result in timed]
        for metric in metrics
        for tail in ("p95", "p99")
    }
    columns = {heading: cells for heading, cells in columns.items() if any(cell.series for cell in cells)}
    rows = [
        Row(result, [cells[row] for cells in columns.values()], "too few samples")
        for row, result in enumerate(timed)
    ]
    caption = "Percentiles of all successful samples. p95 requires 20 samples, and p99 requires 100"
    return Table(caption, list(columns) or ["p95 and p99"], rows)
