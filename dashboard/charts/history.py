"""A backend's median over runs. A line joins only runs with the same conditions."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from dashboard.charts.figure import INK, MOST_TICKS, Figure, axis, duration_axis, figure
from dashboard.charts.palette import look_of
from measurements import units
from measurements.statistics.distribution import Distribution


@dataclass(frozen=True)
class RunPoint:
    run: str
    at: datetime
    result: Distribution
    earlier: "RunPoint | None" = None
    change: str = ""
    """The verdict against `earlier`, where that is faster or slower."""

    @property
    def x(self) -> str:
        return f"{self.at:%Y-%m-%d %H:%M:%S.%f}"

    @property
    def bounds(self) -> tuple[float, float, float]:
        """Low, median and high. With no interval, all are the median."""
        median = self.result.median or 0
        return self.result.median_low or median, median, self.result.median_high or median


def history_figure(backend: str, metric: str, points: Sequence[RunPoint]) -> Figure:
    look = look_of(backend)
    lows, medians, highs = zip(*(point.bounds for point in points), strict=True)
    joined = [end for point in points if point.earlier for end in (point.earlier, point, None)]
    changes = [point for point in points if point.change]
    lines = {
        "x": [end and end.x for end in joined],
        "y": [end and end.result.median for end in joined],
        "mode": "lines",
        "line": {"color": look.colour, "width": 1},
        "hoverinfo": "skip",
    }
    results = {
        "x": [point.x for point in points],
        "y": medians,
        "mode": "markers",
        "marker": {"color": look.colour, "symbol": look.symbol, "size": 8},
        "error_y": {
            "array": [high - median for high, median in zip(highs, medians, strict=True)],
            "arrayminus": [median - low for low, median in zip(lows, medians, strict=True)],
            "color": look.colour,
            "thickness": 1,
            "width": 2,
        },
        "text": [f"run {point.run}: {units.duration(point.result.median)}" for point in points],
        "hoverinfo": "text",
    }
    rings = {
        "x": [point.x for point in changes],
        "y": [point.result.median for point in changes],
        "mode": "markers+text",
        "marker": {"color": INK, "symbol": "circle-open", "size": 18},
        "text": [point.change for point in changes],
        "textposition": ["top center" if each.change == "slower" else "bottom center" for each in changes],
        "textfont": {"color": INK},
        "cliponaxis": False,
        "hoverinfo": "skip",
    }
    yaxis = duration_axis([*lows, *highs], f"median {metric}")
    return figure(
        [lines, results, rings],
        # Plotly's own format suits runs that are seconds or months apart, and gives each date once.
        axis("time of the run (UTC)", type="date", nticks=MOST_TICKS),
        yaxis,
        height=280,
    )
