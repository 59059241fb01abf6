"""An iteration as a stacked bar for each backend."""

from collections.abc import Sequence

from dashboard.charts.dots import AXIS_HEIGHT, ROW_HEIGHT
from dashboard.charts.figure import (
    GRID,
    INK,
    MUTED,
    PAPER,
    ChartLabel,
    Figure,
    axis,
    figure,
    hover,
    label_axis,
)
from measurements import units
from measurements.tax import Overhead, Tax

LEGEND_HEIGHT = 44

# Greys and hatching, because colours stand for backends.
_PARTS: dict[str, dict[str, object]] = {
    "startup": {"color": INK},
    "exec overhead": {"color": MUTED, "pattern": {"shape": "/", "size": 5, "fgcolor": INK, "bgcolor": PAPER}},
    "teardown": {"color": "var(--edge)"},
    "own work": {"color": GRID, "pattern": {"shape": ".", "size": 5, "fgcolor": MUTED, "bgcolor": PAPER}},
    "the rest": {"color": GRID},
}


def iteration_chart(
    taxes: Sequence[tuple[ChartLabel, Tax, Overhead]], published_shares: Sequence[float]
) -> Figure:
    shares = [_shares(tax, overhead) for _, tax, overhead in taxes]
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "name": part,
            "x": list(column),
            "y": list(range(len(taxes))),
            "width": 0.56,
            "marker": marker | {"line": {"width": 0}},
            "hovertext": [
                hover(chart_label, f"{part}: {units.percent(share)}, {units.duration(share * _ms(tax))}")
                if tax.phase_shares.get(part.split()[0], share) is not None
                else hover(chart_label, f"{part}: not measured")
                for (chart_label, tax, _), share in zip(taxes, column, strict=True)
            ],
            "hoverinfo": "text",
        }
        for (part, marker), column in zip(_PARTS.items(), zip(*shares, strict=True), strict=True)
    ]
    lengths = [
        {"xref": "paper", "x": 1, "xanchor": "left", "y": row, "text": units.duration(_ms(tax))}
        for row, (_, tax, _) in enumerate(taxes)
    ]
    published = [
        {"x": share, "yref": "paper", "y": 1, "yanchor": "bottom", "text": f"{share:.1%}*"}
        for share in published_shares
    ]
    dotted = {"color": MUTED, "width": 1, "dash": "dot"}
    return figure(
        traces,
        axis(range=[0, 1], tickformat=".0%", showgrid=False),
        label_axis([chart_label for chart_label, _, _ in taxes]),
        ROW_HEIGHT * len(taxes) + AXIS_HEIGHT + LEGEND_HEIGHT,
        barmode="stack",
        margin={"l": 8, "r": 60, "t": 8 + LEGEND_HEIGHT, "b": 8},
        showlegend=True,
        legend={
            **{"orientation": "h", "traceorder": "normal", "itemclick": False, "itemdoubleclick": False},
            **{"xref": "container", "x": 0, "yref": "container", "y": 1, "yanchor": "top"},
        },
        annotations=[note | {"showarrow": False} for note in lengths + published],
        shapes=[
            {"type": "line", "x0": share, "x1": share, "yref": "paper", "y0": 0, "y1": 1, "line": dotted}
            for share in published_shares
        ],
    )


def level_with_bars(dots: Figure) -> Figure:
    """A dot chart, lowered so that its rows continue the bars beside it."""
    layout = dots["layout"]
    margin = layout["margin"] | {"t": layout["margin"]["t"] + LEGEND_HEIGHT}
    return dots | {"layout": layout | {"margin": margin, "height": layout["height"] + LEGEND_HEIGHT}}


def _shares(tax: Tax, overhead: Overhead) -> tuple[float, ...]:
    """In the order of `_PARTS`."""
    work = min(overhead.work_share, tax.exec_share)
    return tax.startup_share, tax.exec_share - work, tax.teardown_share, work, 1 - tax.tax


def _ms(tax: Tax) -> float:
    return tax.iteration_seconds * 1000
