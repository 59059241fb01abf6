"""One figure of a capacity search against the rollouts in flight, with its limit."""

from collections.abc import Callable, Sequence

from dashboard.charts.figure import BAD, INK, MUTED, Axis, Figure, figure
from dashboard.charts.lines import count_axis
from measurements.recorded.capacity import Attempt, Limit

HEIGHT = 220


def limit_chart(
    points: Sequence[tuple[Attempt, float]],
    limit: Limit,
    most: float | None,
    make_axis: Callable[[list[float]], Axis],
    show: Callable[[float], str],
) -> Figure:
    windows, values = zip(*sorted(points, key=lambda point: (point[0].concurrency, point[1])), strict=True)
    counts = [each.concurrency for each in windows]
    trace = {
        "mode": "markers",
        "x": counts,
        "y": values,
        "marker": {
            "symbol": [
                "x" if limit in w.broke else "circle-open" if w.confirming else "circle" for w in windows
            ],
            "color": [BAD if limit in each.broke else INK for each in windows],
            "size": [12 if each.confirming else 8 for each in windows],
        },
        "hovertext": [f"{show(value)} at {count:,}" for count, value in zip(counts, values, strict=True)],
        "hoverinfo": "text",
    }
    limits = [] if most is None else [most]
    line = {"color": MUTED, "dash": "dash", "width": 1.2}
    shapes = [
        {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": y, "y1": y, "line": line} for y in limits
    ]
    # A bisection's counts lie too close together for a tick each.
    xaxis = count_axis(counts, "rollouts in flight", [n for n in counts if n.bit_count() == 1])
    return figure([trace], xaxis, make_axis([*values, *limits]), HEIGHT, shapes=shapes)
