"""Trials against the clock, which shows backends taking turns, drift in the host, and when failures came."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from dashboard.charts.figure import BAD, Figure, Trace, axis, duration_axis, figure, label
from dashboard.charts.palette import look_of
from measurements import units

LEGEND_ROW_PX = 20
MOST_LEGEND_ROWS = 6  # past that the legend scrolls


@dataclass(frozen=True, slots=True)
class Moment:
    """A trial's startup, or the operation that ended it."""

    backend: str
    series: str
    """Its backend and case, already `plain`."""
    trial: int
    at: datetime
    ms: float
    """The duration, or what the failure lost."""
    failed: bool


def timeline_figure(moments: Sequence[Moment]) -> Figure:
    first = min(moment.at for moment in moments)
    started: dict[str, list[Moment]] = {}
    for moment in moments:
        if not moment.failed:
            started.setdefault(moment.backend, []).append(moment)
    traces = [
        _trace(label(name), own, first, look_of(name).colour, look_of(name).symbol)
        for name, own in started.items()
    ]
    if failures := [moment for moment in moments if moment.failed]:
        traces.append(_trace("failed", failures, first, BAD, "circle-x-open"))
    return figure(
        traces,
        axis("seconds since the first trial"),
        duration_axis((moment.ms for moment in moments), "startup"),
        height=320 + LEGEND_ROW_PX * min(len(traces) // 2, MOST_LEGEND_ROWS),
        showlegend=True,
    )


def _trace(name: str, moments: Sequence[Moment], first: datetime, colour: str, symbol: str) -> Trace:
    return {
        "name": name,
        "x": [round((moment.at - first).total_seconds(), 3) for moment in moments],
        "y": [moment.ms for moment in moments],
        "mode": "markers",
        "marker": {"color": colour, "symbol": symbol, "size": 7},
        "text": [f"{each.series}, trial {each.trial}: {units.duration(each.ms)}" for each in moments],
        "hoverinfo": "text",
    }
