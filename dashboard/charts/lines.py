"""Charts with a line for each backend: distributions, and a figure against a count."""

import math
from collections.abc import Callable, Mapping, Sequence

from dashboard.charts.figure import Axis, ChartLabel, Figure, axis, duration_axis, figure, hover, log_axis
from measurements.statistics.metric import MetricSummary

HEIGHT = 260
MOST_COUNT_TICKS = 7  # counts are short, so more of them fit than durations do


def distribution_chart(metrics: Sequence[tuple[ChartLabel, MetricSummary]]) -> Figure:
    """The share of successful samples that took at most each time."""
    traces = [
        {
            "line": line_of(chart_label, shape="hv"),
            "mode": "lines",
            "x": [metric.ecdf_ms[0], *metric.ecdf_ms],
            "y": [0, *metric.ecdf_shares],
            "hovertemplate": hover(chart_label, "%{y:.1%} within %{x:,.3r} ms<extra></extra>"),
        }
        for chart_label, metric in metrics
    ]
    times = [ms for _, metric in metrics for ms in (*metric.ecdf_ms[:2], metric.ecdf_ms[-1])]
    shares = axis(range=[-0.02, 1.02], tickvals=[0, 0.25, 0.5, 0.75, 1], tickformat=".0%")
    return figure(traces, duration_axis(times), shares, HEIGHT)


def curve_chart(
    curves: Sequence[tuple[ChartLabel, Mapping[float, float]]],
    counted: str,
    make_axis: Callable[[list[float]], Axis],
    show: Callable[[float], str],
) -> Figure:
    """Each curve maps a count, such as the sandboxes asked for at once, to a value."""
    traces = [
        {
            "line": line_of(chart_label),
            "mode": "lines+markers",
            "x": list(curve),
            "y": list(curve.values()),
            "marker": {"symbol": chart_label.look.symbol, "size": 7},
            "hovertext": [
                hover(chart_label, f"{show(value)} at {count:,g}") for count, value in curve.items()
            ],
            "hoverinfo": "text",
        }
        for chart_label, curve in curves
    ]
    counts = [count for _, curve in curves for count in curve]
    yaxis = make_axis([value for _, curve in curves for value in curve.values()])
    return figure(traces, count_axis(counts, counted, counts), yaxis, HEIGHT + 40)


def count_axis(counts: Sequence[float], counted: str, worth_a_tick: Sequence[float]) -> Axis:
    ticks = sorted(set(worth_a_tick))
    ticks = ticks[:: math.ceil(len(ticks) / MOST_COUNT_TICKS) or 1]
    return log_axis(counts, counted) | {"tickvals": ticks, "ticktext": [f"{tick:,g}" for tick in ticks]}


def line_of(chart_label: ChartLabel, width: float = 1.8, shape: str = "linear") -> dict[str, object]:
    return {"color": chart_label.look.colour, "dash": chart_label.look.dash, "width": width, "shape": shape}
