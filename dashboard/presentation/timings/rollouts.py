"""Rollouts, and other lasting load: what each backend sustained, and how that changed over time."""

from collections.abc import Sequence

from dashboard.charts.figure import Axis, duration_axis, linear_axis
from dashboard.charts.lines import over_time_chart
from dashboard.presentation.exhibit import Exhibit
from dashboard.presentation.labels import chart_label
from dashboard.presentation.table import Cell, Row, Table
from measurements import units
from measurements.selection.result import Result
from measurements.statistics.windows.observed_tax import ObservedTax
from measurements.statistics.windows.rollouts import Casualties, RolloutsSummary

HEADINGS = ("observed tax", "rollouts per minute", "mean in flight", "lost", "reset")
TOO_SHORT = Cell("window too short", tone="muted")


def rollouts_table(results: Sequence[Result]) -> Table | None:
    rows = [
        Row(result, _cells(result, result.summary.rollouts))
        for result in results
        if result.summary and result.summary.rollouts
    ]
    return Table("What the rollouts paid, and what became of them", HEADINGS, rows) if rows else None


def over_time(results: Sequence[Result]) -> Exhibit | None:
    """Of one case."""
    shown = {result: result.summary for result in results if result.summary and result.summary.timeline}
    if not shown:
        return None
    timelines = [(chart_label(result), summary.timeline) for result, summary in shown.items()]
    table = rollouts_table(results)
    panels = {
        title: over_time_chart(timelines, field, make_axis)
        for title, field, make_axis in (
            ("Median startup", "startup_ms", duration_axis),
            ("Median step" if table else "Median exec", "command_ms", duration_axis),
            ("Failures", "failed", _whole_axis),
            ("Rollouts in flight" if table else "Trials in flight", "in_flight", _whole_axis),
        )
        if any(getattr(point, field) is not None for _, points in timelines for point in points)
    }
    if table is None:
        rows = [Row(result, [_figure(result, each.sandboxes_per_second)]) for result, each in shown.items()]
        table = Table("What each backend sustained", ["sandboxes ready per second"], rows)
    return Exhibit(panels, table, has_lines=True)


def _whole_axis(counts: list[float]) -> Axis:
    return linear_axis([1, *counts], dtick=1 if max(counts) < 5 else None)


def _cells(result: Result, rollouts: RolloutsSummary) -> list[Cell]:
    load = [_figure(result, rollouts.per_minute), _figure(result, rollouts.mean_in_flight)]
    if rollouts.mean_life_ms is None:
        load = [Cell("none succeeded", tone="muted")] * len(load)
    return [
        _tax(result, rollouts.observed),
        *load,
        _casualties(result, rollouts.lost),
        _casualties(result, rollouts.reset),
    ]


def _tax(result: Result, observed: ObservedTax | None) -> Cell:
    if observed is None:
        return Cell("no rollout has ended", tone="muted")
    details = [units.share_interval(observed.low, observed.high)]
    if observed.without_failures not in (None, observed.tax):
        details.append(f"{units.share(observed.without_failures)} without failures")
    return Cell(units.share(observed.tax), "\n".join(details), result.series)


def _figure(result: Result, value: float | None) -> Cell:
    return TOO_SHORT if value is None else Cell(units.significant(value), series=result.series)


def _casualties(result: Result, found: Casualties | None) -> Cell:
    if found is None:
        return Cell("0")
    return Cell(
        f"{found.count:,}", f"median age {units.duration(found.median_ms)}", result.series, tone="bad"
    )
