"""A claimed value against our intervals."""

from collections.abc import Sequence
from typing import NamedTuple

from dashboard.charts.figure import INK, MUTED, Figure, Trace, figure, label, log_axis, plain, row_axis
from dashboard.charts.palette import look_of
from measurements.claims.verdicts import Amount, Reading, Ruling, Unit, show, show_exactly

ROW_HEIGHT = 56  # three lines of label
AXIS_HEIGHT = 64


class _Row(NamedTuple):
    reading: Reading
    detail: str
    amount: Amount


def claimed_charts(rulings: Sequence[Ruling]) -> list[Figure]:
    """One chart for each claimed figure that is tested. Figures of different things do not share an axis.

    A log axis cannot show zero, so that is left to the table.
    """
    groups: dict[object, list[Ruling]] = {}
    for ruling in rulings:
        if ruling.ours.value and not ruling.is_figure_only:
            groups.setdefault((ruling.unit, ruling.claimed), []).append(ruling)
    return [_chart(group) for group in groups.values()]


def _chart(rulings: Sequence[Ruling]) -> Figure:
    claimed, unit = rulings[0].claimed, rulings[0].unit
    rows = [row for ruling in rulings for row in _rows(ruling)]
    ends = [end for end in (claimed.value, claimed.other_end) if end]
    first = 1 if ends else 0
    labels = [f"<b>Claimed</b><br>{label(claimed.wording)}"] * first
    labels += [
        f"<b>{label(row.reading.backend)}</b><br>{label(row.reading.family)}<br>{label(row.detail)}"
        for row in rows
    ]
    traces = [_claimed(ends, claimed.wording)] if ends else []
    traces += [_measured(row, first + place, unit) for place, row in enumerate(rows)]

    lines = [(end, "dash") for end in ends] + ([(1.0, "solid")] if unit == "times" else [])
    values = [each for row in rows for each in (row.amount.value, row.amount.low, row.amount.high) if each]
    title = "baseline over backend (1× is no gain)" if unit == "times" else plain(rulings[0].label)
    xaxis = log_axis([*values, *(at for at, _ in lines)], title if unit != "ms" else "")
    xaxis["ticktext"] = [show_exactly(tick, unit) for tick in xaxis["tickvals"]]
    shapes = [
        {"type": "line", "x0": at, "x1": at, "yref": "paper", "y0": 0, "y1": 1}
        | {"line": {"color": MUTED, "width": 1, "dash": dash}}
        for at, dash in lines
    ]
    return figure(traces, xaxis, row_axis(labels), AXIS_HEIGHT + ROW_HEIGHT * len(labels), shapes=shapes)


def _rows(ruling: Ruling) -> list[_Row]:
    subject, baseline = ruling.subject, ruling.baseline
    if ruling.unit == "times":
        return [_Row(subject, f"against {ruling.against}", ruling.ours)]
    detail = ruling.label if ruling.unit == "ms" else ""
    return [
        _Row(each, detail or each.case, each.amount)
        for each in (subject, baseline)
        if each and each.amount.value
    ]


def _claimed(ends: list[float], wording: str) -> Trace:
    return {
        "x": ends,
        "y": [0] * len(ends),
        "mode": "lines+markers",
        "line": {"color": INK, "width": 2},
        "marker": {"color": INK, "size": 11, "symbol": "circle-open", "line": {"width": 2}},
        "hovertemplate": f"Claimed: {plain(wording)}<extra></extra>",
    }


def _measured(row: _Row, y: int, unit: Unit) -> Trace:
    look, amount = look_of(row.reading.backend), row.amount
    assert amount.value
    trace: Trace = {
        "x": [amount.value],
        "y": [y],
        "mode": "markers+text",
        "text": [show(amount.value, unit)],
        "textposition": "top center",
        "textfont": {"color": INK},
        "cliponaxis": False,
        "marker": {"color": look.colour, "size": 10, "symbol": look.symbol},
        "hoverinfo": "skip",
    }
    if amount.low is not None and amount.high is not None:
        above, below = amount.high - amount.value, amount.value - amount.low
        trace["error_x"] = {"array": [above], "arrayminus": [below], "color": look.colour, "thickness": 2}
    return trace
