"""Charts with a line for each backend: distributions, and a figure against a count or the clock."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby

from dashboard.charts.figure import (
    MOST_TICKS,
    Axis,
    ChartLabel,
    Figure,
    Trace,
    axis,
    duration_axis,
    figure,
    hover,
    log_axis,
)
from measurements.statistics.metric import MetricSummary
from measurements.statistics.windows.timeline import Point

HEIGHT = 260
MOST_COUNT_TICKS = 7  # counts are short, so more of them fit than durations do

MakeAxis = Callable[[list[float]], Axis]


def distribution_chart(metrics: Sequence[tuple[ChartLabel, MetricSummary]]) -> Figure:
    """The share of successful samples that took at most each time."""
    traces = []
    for chart_label, metric in metrics:
        x, y = [metric.ecdf_ms[0], *metric.ecdf_ms], [0, *metric.ecdf_shares]
        traces.append(_line(chart_label, x, y, "%{y:.1%} within %{x:,.3r} ms", shape="hv"))
    times = [ms for _, metric in metrics for ms in (*metric.ecdf_ms[:2], metric.ecdf_ms[-1])]
    shares = axis(range=[-0.02, 1.02], tickvals=[0, 0.25, 0.5, 0.75, 1], tickformat=".0%")
    return figure(traces, duration_axis(times), shares, HEIGHT)


def curve_chart(
    curves: Sequence[tuple[ChartLabel, Mapping[float, float]]],
    counted: str,
    make_axis: MakeAxis,
    show: Callable[[float], str],
) -> Figure:
    """Each curve maps a count, such as the sandboxes asked for at once, to a value."""
    traces = [
        _line(chart_label, list(curve), list(curve.values()), "%{text} at %{x:,}", marker_size=7)
        | {"text": list(map(show, curve.values()))}
        for chart_label, curve in curves
    ]
    counts = [count for _, curve in curves for count in curve]
    yaxis = make_axis([value for _, curve in curves for value in curve.values()])
    return figure(traces, count_axis(counts, counted, counts), yaxis, HEIGHT + 40)


def over_time_chart(
    timelines: Sequence[tuple[ChartLabel, Sequence[Point]]], field: str, make_axis: MakeAxis
) -> Figure:
    """One field of the points, with a gap between windows."""
    traces = []
    for chart_label, points in timelines:
        x: list[str | None] = []
        y: list[float | None] = []
        for _, window in groupby(points, key=lambda point: point.round):
            known = [(point.at, value) for point in window if (value := getattr(point, field)) is not None]
            x += [*(at.replace(tzinfo=None).isoformat(timespec="milliseconds") for at, _ in known), None]
            y += [*(float(f"{value:.4g}") for _, value in known), None]
        traces.append(_line(chart_label, x, y, "%{y:,} at %{x|%H:%M:%S}", marker_size=3))
    values = [value for trace in traces for value in trace["y"] if value is not None]
    return figure(traces, axis("time (UTC)", type="date", nticks=MOST_TICKS), make_axis(values), HEIGHT - 40)


def count_axis(counts: Sequence[float], counted: str, worth_a_tick: Sequence[float]) -> Axis:
    ticks = sorted(set(worth_a_tick))
    ticks = ticks[:: math.ceil(len(ticks) / MOST_COUNT_TICKS) or 1]
    return log_axis(counts, counted) | {"tickvals": ticks, "ticktext": [f"{tick:,g}" for tick in ticks]}


def _line(
    chart_label: ChartLabel, x: object, y: object, on_hover: str, marker_size: int = 0, shape: str = "linear"
) -> Trace:
    look = chart_label.look
    return {
        "mode": "lines+markers" if marker_size else "lines",
        "x": x,
        "y": y,
        "line": {"color": look.colour, "dash": look.dash, "width": 1.6, "shape": shape},
        "marker": {"symbol": look.symbol, "size": marker_size},
        "hovertemplate": hover(chart_label, f"{on_hover}<extra></extra>"),
    }
