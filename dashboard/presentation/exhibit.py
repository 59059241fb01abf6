"""An exhibit: charts with the table that holds their figures. templates/partials/exhibit.html shows one."""

from dataclasses import dataclass, replace

from dashboard.charts.figure import ChartLabel, Figure
from dashboard.presentation.labels import chart_label
from dashboard.presentation.table import Cell, Table
from measurements import units
from measurements.recorded.conditions import Treatment
from measurements.selection.result import Result
from measurements.statistics.comparison import Comparison, Verdict


@dataclass(frozen=True)
class Exhibit:
    panels: dict[str, Figure]
    """By title."""
    table: Table
    has_lines: bool = False
    """One for each row of the table."""

    @property
    def legend(self) -> list[ChartLabel]:
        rows = self.table.rows if self.has_lines else ()
        return [chart_label(row.result, row.marks, self.table.marking) for row in rows if row.result]


def with_dates(table: Table) -> Table:
    """Where the board drew its rows from several runs, a last column says when each was measured."""
    results = [row.result for row in table.rows if row.cells and row.result and row.result.nth_run is None]
    if len({result.run for result in results}) < 2:
        return table
    rows = [
        replace(row, cells=[*row.cells, _date_cell(row.result)]) if row.cells and row.result else row
        for row in table.rows
    ]
    return replace(table, headings=[*table.headings, "measured"], rows=rows)


def _date_cell(result: Result) -> Cell:
    date = result.run.measured_at
    return Cell(f"{date.day} {date:%b %Y}", f"run {result.run}", result.series, tone="muted")


def median_cell(result: Result, metric: str) -> Cell:
    found = result.metric(metric)
    if found is None:
        return Cell(result.absence(metric).brief, tone="muted")
    interval = units.interval(found.median_low_ms, found.median_high_ms)
    if metric == "teardown":
        interval += "\nacknowledged only" * (Treatment.TEARDOWN_ACKNOWLEDGED in result.participant.treatments)
        interval += "\nunverified" * (not result.participant.teardown_verified)
    return Cell(units.duration(found.median_ms), interval, result.series, metric)


def tail_cell(result: Result, metric: str, tail: str) -> Cell:
    found = result.metric(metric)
    if found is None:
        return Cell(result.absence(metric).brief, tone="muted")
    if (ms := getattr(found, f"{tail}_ms")) is None:
        return Cell("too few samples", tone="muted")
    return Cell(units.duration(ms), "", result.series, metric)


def failures_cell(result: Result) -> Cell:
    summary = result.summary
    if summary is None:
        return Cell()
    rate = units.share(summary.failure_rate) if summary.failed else ""
    return Cell(f"{summary.failed:,} of {summary.trials:,}", rate, result.series, tone="bad" if rate else "")


def ratio_cell(comparison: Comparison, a: Result, metric: str) -> Cell:
    if comparison.ratio is None:
        return Cell("no ratio", tone="muted")
    detail = units.interval(comparison.low, comparison.high, units.ratio)
    if comparison.trials_needed:
        detail += f"\nabout {units.rough_count(comparison.trials_needed)} trials needed"
    tone = {Verdict.FASTER: "good", Verdict.INCONCLUSIVE: "muted"}.get(comparison.verdict, "")
    return Cell(f"{comparison.verdict}: {units.ratio(comparison.ratio)}", detail, a.series, metric, tone)
