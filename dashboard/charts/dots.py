"""A row for each backend, with a dot for its value and whiskers for its interval."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from dashboard.charts.figure import (
    INK,
    MUTED,
    PAPER,
    Axis,
    Figure,
    Subject,
    Trace,
    figure,
    hover,
    subject_axis,
)
from measurements import units

ROW_HEIGHT = 40
AXIS_HEIGHT = 32
TWIN_OFFSET = 0.2  # of a row, so that a dot and its twin never cover each other
# A figure stands to the right of its dot, until that would push it off the plot.
LAST_PLACE_FOR_RIGHT_TEXT = 0.62


class Dot(NamedTuple):
    value: float
    low: float | None = None
    high: float | None = None


Show = Callable[[float], str]
Dots = Sequence[Dot | str]
"""For each row a dot, or the few words that stand in its place."""


def dot_chart(
    subjects: Sequence[Subject], sets: dict[str, Dots], make_axis: Callable[[list[float]], Axis], show: Show
) -> Figure:
    """`sets` holds one named set of dots, or two, of which the second is drawn hollow."""
    dots = [dot for each in sets.values() for dot in each if isinstance(dot, Dot)]
    xaxis = make_axis([value for dot in dots for value in dot if value])
    offsets = (-TWIN_OFFSET, TWIN_OFFSET) if len(sets) == 2 else (0.0,)
    traces, figures = [], []
    for offset, (name, each) in zip(offsets, sets.items(), strict=True):
        for row, (subject, dot) in enumerate(zip(subjects, each, strict=True)):
            if isinstance(dot, Dot) and dot.value > 0:
                traces.append(_dot(subject, name, dot, row + offset, show, hollow=offset > 0))
            figures.append((*_figure_beside(dot, xaxis, show), row + offset, MUTED if offset > 0 else INK))
    x, text, position, y, colour = map(list, zip(*figures, strict=True))
    traces.append(
        {
            "type": "scatter",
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
    return figure(traces, xaxis, subject_axis(subjects), ROW_HEIGHT * len(subjects) + AXIS_HEIGHT)


def _dot(subject: Subject, name: str, dot: Dot, y: float, show: Show, hollow: bool) -> Trace:
    colour = subject.look.colour
    text = f"{name}: {show(dot.value)}"
    trace: Trace = {
        "type": "scatter",
        "mode": "markers",
        "meta": name,
        "x": [dot.value],
        "y": [y],
        "marker": {"size": 8, "color": PAPER if hollow else colour, "line": {"color": colour, "width": 1.5}},
        "hoverinfo": "text",
    }
    if dot.low is not None and dot.high is not None:
        text += f" ({units.interval(dot.low, dot.high, show)})"
        trace["error_x"] = {
            "array": [dot.high - dot.value],
            "arrayminus": [dot.value - dot.low],
            "color": colour,
            "thickness": 1.5,
            "width": 3,
        }
    return trace | {"hovertext": hover(subject, text)}


def _figure_beside(dot: Dot | str, xaxis: Axis, show: Show) -> tuple[float, str, str]:
    """Where its text goes, the text, and on which side."""
    left, right = xaxis["range"]
    gap = "\N{NO-BREAK SPACE}" * 3
    if isinstance(dot, str) or dot.value <= 0:
        # A log axis has no place for zero, so that too is written out at its start.
        return 10**left, gap + (f"<i>{dot}</i>" if isinstance(dot, str) else show(0)), "middle right"
    high = dot.high or dot.value
    if (math.log10(high) - left) / (right - left) < LAST_PLACE_FOR_RIGHT_TEXT:
        return high, gap + show(dot.value), "middle right"
    return dot.low or dot.value, show(dot.value) + gap, "middle left"
