"""One figure of each backend against the clock, with a gap between its windows."""

from collections.abc import Callable, Sequence
from itertools import groupby

from dashboard.charts.figure import MOST_TICKS, Axis, ChartLabel, Figure, Trace, axis, figure, hover
from dashboard.charts.lines import line_of
from measurements.statistics.windows.timeline import Point

HEIGHT = 220

Read = Callable[[Point], float | None]


def count_axis(counts: list[float]) -> Axis:
    top = max([1, *counts])
    return axis(range=[-0.05 * top, 1.08 * top]) | ({"dtick": 1} if top < 5 else {})


def over_time_chart(
    timelines: Sequence[tuple[ChartLabel, Sequence[Point]]],
    read: Read,
    make_axis: Callable[[list[float]], Axis],
) -> Figure:
    traces = [_trace(chart_label, points, read) for chart_label, points in timelines]
    values = [value for trace in traces for value in trace["y"] if value is not None]
    return figure(traces, axis("time (UTC)", type="date", nticks=MOST_TICKS), make_axis(values), HEIGHT)


def _trace(chart_label: ChartLabel, points: Sequence[Point], read: Read) -> Trace:
    moments: list[str | None] = []
    values: list[float | None] = []
    for _, window in groupby(points, key=lambda point: point.round):
        known = [(point.at, value) for point in window if (value := read(point)) is not None]
        moments += [*(at.replace(tzinfo=None).isoformat(timespec="milliseconds") for at, _ in known), None]
        values += [*(float(f"{value:.4g}") for _, value in known), None]
    return {
        "mode": "lines+markers",
        "x": moments,
        "y": values,
        "line": line_of(chart_label, width=1.4),
        "marker": {"symbol": chart_label.look.symbol, "size": 3},
        "hovertemplate": hover(chart_label, "%{y:,} at %{x|%H:%M:%S}<extra></extra>"),
    }
