"""One figure of a capacity search against the rollouts in flight, with its limit."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from dashboard.charts.figure import BAD, INK, MUTED, Axis, Figure, figure
from dashboard.charts.lines import count_axis

HEIGHT = 220


class LoadPoint(NamedTuple):
    concurrency: int
    value: float
    broke: bool
    confirming: bool


def limit_chart(
    points: Sequence[LoadPoint],
    limit: float | None,
    make_axis: Callable[[list[float]], Axis],
    show: Callable[[float], str],
) -> Figure:
    ordered = sorted(points)
    trace = {
        "type": "scatter",
        "mode": "markers",
        "x": [point.concurrency for point in ordered],
        "y": [point.value for point in ordered],
        "marker": {
            "symbol": ["x" if p.broke else "circle-open" if p.confirming else "circle" for p in ordered],
            "color": [BAD if point.broke else INK for point in ordered],
            "size": [12 if point.confirming else 8 for point in ordered],
        },
        "hovertext": [f"{show(point.value)} at {point.concurrency:,}" for point in ordered],
        "hoverinfo": "text",
    }
    limits = [] if limit is None else [limit]
    line = {"color": MUTED, "dash": "dash", "width": 1.2}
    shapes = [
        {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": y, "y1": y, "line": line} for y in limits
    ]
    counts = [point.concurrency for point in ordered]
    # A bisection's counts lie too close together for a tick each.
    xaxis = count_axis(counts, "rollouts in flight", [n for n in counts if n.bit_count() == 1])
    return figure(
        [trace], xaxis, make_axis([*(point.value for point in ordered), *limits]), HEIGHT, shapes=shapes
    )
