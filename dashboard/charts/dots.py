"""A row for each backend, with a dot for its value and whiskers for its interval."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from dashboard.charts.figure import (
    INK,
    MUTED,
    PAPER,
    Axis,
    ChartLabel,
    Figure,
    Trace,
    figure,
    hover,
    label_axis,
)
from measurements import units

ROW_HEIGHT = 44
AXIS_HEIGHT = 32
TWIN_OFFSET = 0.2  # of a row, so that a dot and its twin never cover each other
# A figure stands to the right of its dot, until that would push it off the plot.
LAST_PLACE_FOR_RIGHT_TEXT = 0.62
# Of the axis. At the end of a longer whisker, a figure would be read as the bound.
FURTHEST_FROM_DOT = 0.12
UNDER_WHISKER = 0.07  # of a row, since Plotly sets text below a point closer than text above it


class Dot(NamedTuple):
    value: float
    low: float | None = None
    high: float | None = None


Show = Callable[[float], str]
Dots = Sequence[Dot | str]
"""For each row a dot, or the few words that stand in its place."""


def dot_chart(
    chart_labels: Sequence[ChartLabel],
    sets: dict[str, Dots],
    make_axis: Callable[[list[float]], Axis],
    show: Show,
) -> Figure:
    """`sets` holds one named set of dots, or two, of which the second is drawn hollow."""
    dots = [dot for each in sets.values() for dot in each if isinstance(dot, Dot)]
    xaxis = make_axis([value for dot in dots for value in dot if value])
    offsets = (-TWIN_OFFSET, TWIN_OFFSET) if len(sets) == 2 else (0.0,)
    traces, figures = [], []
    for offset, (name, each) in zip(offsets, sets.items(), strict=True):
        placed = [(chart_labels[row], dot, row + offset) for row, dot in enumerate(each)]
        drawn = [
            (chart_label, dot, y) for chart_label, dot, y in placed if isinstance(dot, Dot) and dot.value > 0
        ]
        traces.append(_dots(name, drawn, show, hollow=offset > 0))
        is_second = offset > 0
        for _, dot, height in placed:
            shown = f"{name}: {dot}" if is_second and isinstance(dot, str) else dot
            beside = _figure_beside(shown, xaxis, show, "bottom" if is_second else "top")
            drop = UNDER_WHISKER if beside[2].startswith("bottom") else 0
            figures.append((*beside, height + drop, MUTED if is_second else INK))
    x, text, position, y, colour = map(list, zip(*figures, strict=True))
    traces.append(
        {
            "mode": "text",
            "x": x,
            "y": y,
            "text": text,
            "textposition": position,
            "textfont": {"size": 11, "color": colour},
            "cliponaxis": False,
            "hoverinfo": "skip",
        }
    )
    return figure(traces, xaxis, label_axis(chart_labels), ROW_HEIGHT * len(chart_labels) + AXIS_HEIGHT)


def _dots(name: str, drawn: Sequence[tuple[ChartLabel, Dot, float]], show: Show, hollow: bool) -> Trace:
    """One trace for all, since Plotly's time to draw grows with the count of traces."""
    colours = [chart_label.look.colour for chart_label, _, _ in drawn]
    dots = [dot for _, dot, _ in drawn]
    return {
        "mode": "markers",
        "name": name,
        "x": [dot.value for dot in dots],
        "y": [y for _, _, y in drawn],
        "marker": {
            "size": 8,
            "color": PAPER if hollow else colours,
            "line": {"color": colours, "width": 1.5},
        },
        "error_x": {
            "array": [None if dot.high is None else dot.high - dot.value for dot in dots],
            "arrayminus": [None if dot.low is None else dot.value - dot.low for dot in dots],
            "color": MUTED,
            "thickness": 1.2,
            "width": 2,
        },
        "hovertext": [
            hover(chart_label, f"{name}: {show(dot.value)} ({units.interval(dot.low, dot.high, show)})")
            for chart_label, dot, _ in drawn
        ],
        "hoverinfo": "text",
    }


def _figure_beside(dot: Dot | str, xaxis: Axis, show: Show, free_side: str) -> tuple[float, str, str]:
    """Where its text goes, the text, and on which side. `free_side` is the one away from its twin."""
    left, right = xaxis["range"]
    gap = "\N{NO-BREAK SPACE}" * 3

    def place(value: float) -> float:
        return float((math.log10(value) - left) / (right - left))

    if isinstance(dot, str) or dot.value <= 0:
        # A log axis has no place for zero, so that too is written out, just inside its start.
        text = f"<i>{dot}</i>" if isinstance(dot, str) else show(0)
        return 10 ** (left + (right - left) / 100), text, "middle right"
    low, high = dot.low or dot.value, dot.high or dot.value
    end, text, side = high, gap + show(dot.value), "middle right"
    if min(place(high), place(dot.value) + FURTHEST_FROM_DOT) >= LAST_PLACE_FOR_RIGHT_TEXT:
        end, text, side = low, show(dot.value) + gap, "middle left"
    if abs(place(end) - place(dot.value)) > FURTHEST_FROM_DOT:
        return dot.value, text, side.replace("middle", free_side)
    return end, text, side
