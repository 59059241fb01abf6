"""What every chart is made from. A figure is a plain dict, because plotly.graph_objects is slow to build."""

import html
import math
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from dashboard.charts.palette import Look

Figure = dict[str, Any]
Trace = dict[str, Any]
Axis = dict[str, Any]

# charts.js puts the stylesheet's colours in place of these, so that a chart follows the colour scheme.
INK, MUTED, GRID, PAPER, BAD = (f"var(--{name})" for name in ("ink", "muted", "grid", "paper", "bad"))

LABEL_LENGTH = 23  # a longer label leaves no room for the plot at 390 px
MARKS_WIDTH = 26  # as wide as that label, in smaller type
MOST_TICKS = 4  # more would collide at 390 px


class ChartLabel(NamedTuple):
    """How a backend is named and drawn in a chart."""

    name: str
    look: Look
    marks: str = ""


def plain(text: str) -> str:
    """Users' text, such that Plotly reads neither tags nor %{fields} in it."""
    return html.escape(text, quote=False).replace("%", "&#37;")


def label(text: str, length: int = LABEL_LENGTH) -> str:
    """`plain`, cut in the middle if it is long: names that differ often differ at the end."""
    half = (length - 1) // 2
    return plain(text if len(text) <= length else f"{text[:half]}…{text[-half:]}")


def axis(title: str = "", **settings: Any) -> Axis:
    return {
        **({"title": {"text": title, "standoff": 8, "font": {"size": 12}}} if title else {}),
        "gridcolor": GRID,
        "zeroline": False,
        "automargin": True,
        "fixedrange": True,
        "tickangle": 0,
        **settings,
    }


def log_axis(values: Iterable[float], title: str = "") -> Axis:
    """A log axis that spans `values`, with round ticks."""
    logs = [math.log10(value) for value in values if value > 0] or [0.0]
    margin = max(0.18, (max(logs) - min(logs)) * 0.06)
    low, high = min(logs) - margin, max(logs) + margin
    ticks = _round_ticks(low, high)
    text = [f"{tick:,.12g}" for tick in ticks]
    return axis(title, type="log", range=[low, high], tickvals=ticks, ticktext=text)


def _round_ticks(low: float, high: float) -> list[float]:
    """As many as fit between two powers of ten."""
    powers = range(math.floor(low), math.ceil(high) + 1)
    for steps in ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)):
        ticks = [step * 10.0**power for power in powers for step in steps]
        ticks = [tick for tick in ticks if low <= math.log10(tick) <= high]
        if len(ticks) < MOST_TICKS:
            return ticks
    return ticks[:: math.ceil(len(ticks) / MOST_TICKS)]


def duration_axis(values_ms: Iterable[float], title: str = "") -> Axis:
    """A log axis for milliseconds, with a unit on each tick."""
    result = log_axis(values_ms, title)
    result["ticktext"] = [f"{ms / 1000:g} s" if ms >= 1000 else f"{ms:g} ms" for ms in result["tickvals"]]
    return result


def time_unit(seconds: float) -> tuple[float, str]:
    """For a linear axis that ends there: the seconds in its unit, and the unit."""
    return (3600, "h") if seconds > 4 * 3600 else (60, "min") if seconds > 300 else (1, "s")


def share_axis(fractions: Iterable[float]) -> Axis:
    """A log axis for fractions of 1, with ticks in percent."""
    result = log_axis(fractions)
    result["ticktext"] = [f"{tick * 100:g}%" if tick <= 1 else "" for tick in result["tickvals"]]
    return result


def linear_axis(values: Iterable[float], least_top: float = 1, **settings: Any) -> Axis:
    """For figures that are often zero, which a log axis cannot show."""
    top = max(values, default=0) or least_top
    return axis(range=[-0.08 * top, 1.12 * top], nticks=5, **settings)


def row_axis(labels: Sequence[str]) -> Axis:
    """Rows from the top, at y = 0, 1, ... The labels are already `plain`."""
    return axis(
        tickvals=list(range(len(labels))),
        ticktext=list(labels),
        range=[len(labels) - 0.5, -0.5],
        tickfont={"color": INK, "size": 12},
        ticklabelstandoff=6,
        showgrid=False,
        minor={
            "tickvals": [row + 0.5 for row in range(len(labels) - 1)],
            "showgrid": True,
            "gridcolor": GRID,
        },
    )


def label_axis(chart_labels: Sequence[ChartLabel]) -> Axis:
    """A row for each, with its marks under its name."""
    small = '<br><span style="font-size:10px">{}</span>'
    labels = []
    for chart_label in chart_labels:
        lines = textwrap.wrap(
            chart_label.marks, MARKS_WIDTH, max_lines=2, placeholder=" …", break_on_hyphens=False
        )
        labels.append(label(chart_label.name) + "".join(small.format(plain(line)) for line in lines))
    return row_axis(labels)


def hover(chart_label: ChartLabel, text: str) -> str:
    return f"<b>{label(chart_label.name, 2 * LABEL_LENGTH)}</b><br>{text}"


def figure(traces: Sequence[Trace], xaxis: Axis, yaxis: Axis, height: int = 300, **layout: Any) -> Figure:
    return {
        "data": list(traces),
        "layout": {
            "height": height,
            "margin": {"l": 8, "r": 16, "t": 8, "b": 8},
            "paper_bgcolor": PAPER,
            "plot_bgcolor": PAPER,
            "font": {"color": MUTED, "size": 11},
            "hovermode": "closest",
            "hoverlabel": {"bgcolor": PAPER, "bordercolor": MUTED, "font": {"color": INK}, "align": "left"},
            "showlegend": False,
            "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
            "xaxis": xaxis,
            "yaxis": yaxis,
            **layout,
        },
    }
