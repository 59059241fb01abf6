"""What every chart is made from. A figure is a plain dict, because plotly.graph_objects is slow to build."""

import html
import math
from collections.abc import Iterable, Sequence
from typing import Any

Figure = dict[str, Any]
Trace = dict[str, Any]
Axis = dict[str, Any]

# charts.js puts the stylesheet's colours in place of these, so that a chart follows the colour scheme.
INK, MUTED, GRID, PAPER, BAD = (f"var(--{name})" for name in ("ink", "muted", "grid", "paper", "bad"))

LABEL_LENGTH = 26  # a longer label leaves no room for the plot at 390 px
MOST_TICKS = 6  # more would collide at 390 px


def plain(text: str) -> str:
    """Users' text, such that Plotly reads neither tags nor %{fields} in it."""
    return html.escape(text, quote=False).replace("%", "&#37;")


def label(text: str, length: int = LABEL_LENGTH) -> str:
    """`plain`, cut in the middle if it is long: names that differ often differ at the end."""
    half = (length - 1) // 2
    return plain(text if len(text) <= length else f"{text[:half]}…{text[-half:]}")


def axis(title: str = "", **settings: Any) -> Axis:
    return {
        "title": {"text": title, "standoff": 8},
        "gridcolor": GRID,
        "zeroline": False,
        "automargin": True,
        "fixedrange": True,
        **settings,
    }


def log_axis(values: Iterable[float], title: str = "") -> Axis:
    """A log axis that spans `values`, with round ticks."""
    logs = [math.log10(value) for value in values if value > 0] or [0.0]
    margin = max(0.15, (max(logs) - min(logs)) * 0.06)
    low, high = min(logs) - margin, max(logs) + margin
    steps = (1, 2, 5) if high - low < 1.8 else (1, 3) if high - low < 2.6 else (1,)
    powers = range(math.floor(low), math.ceil(high) + 1)
    ticks = [step * 10.0**power for power in powers for step in steps]
    ticks = [tick for tick in ticks if low <= math.log10(tick) <= high]
    ticks = ticks[:: math.ceil(len(ticks) / MOST_TICKS) or 1]
    text = [f"{tick:,g}" for tick in ticks]
    return axis(title, type="log", range=[low, high], tickvals=ticks, ticktext=text)


def duration_axis(values_ms: Iterable[float], title: str = "") -> Axis:
    """A log axis for milliseconds, with a unit on each tick."""
    result = log_axis(values_ms, title)
    result["ticktext"] = [f"{ms / 1000:g} s" if ms >= 1000 else f"{ms:g} ms" for ms in result["tickvals"]]
    return result


def row_axis(labels: Sequence[str]) -> Axis:
    """Rows from the top, at y = 0, 1, ... The labels are already `plain`."""
    return axis(
        tickvals=list(range(len(labels))),
        ticktext=list(labels),
        range=[len(labels) - 0.5, -0.5],
        tickfont={"color": INK},
        ticklabelstandoff=6,
        showgrid=False,
    )


def figure(traces: Sequence[Trace], xaxis: Axis, yaxis: Axis, height: int = 300, **layout: Any) -> Figure:
    return {
        "data": list(traces),
        "layout": {
            "height": height,
            "margin": {"l": 8, "r": 16, "t": 8, "b": 8},
            "paper_bgcolor": PAPER,
            "plot_bgcolor": PAPER,
            "font": {"color": MUTED, "size": 12},
            "hovermode": "closest",
            "hoverlabel": {"bgcolor": PAPER, "bordercolor": MUTED, "font": {"color": INK}, "align": "left"},
            "showlegend": False,
            "legend": {"orientation": "h", "x": 0, "xref": "container", "y": 1.02, "yanchor": "bottom"},
            "xaxis": xaxis,
            "yaxis": yaxis,
            **layout,
        },
    }
