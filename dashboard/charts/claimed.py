"""A claimed value against our intervals."""

from collections.abc import Iterator, Sequence

from dashboard.charts.dots import Dot, dot_chart
from dashboard.charts.figure import INK, LABEL_LENGTH, Axis, ChartLabel, Figure, label, log_axis, plain
from dashboard.charts.palette import look_of
from measurements.claims.verdicts import Ruling, show, show_exactly

TITLES_HEIGHT = 56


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
    labels, dots = zip(*(row for ruling in rulings for row in _rows(ruling)), strict=True)
    lines = [(end, "dash") for end in (claimed.value, claimed.other_end) if end]
    title = f"Claimed: {label(claimed.wording, 2 * LABEL_LENGTH)}{' (dashed)' * bool(lines)}"
    lines += [(1.0, "solid")] if unit == "times" else []

    def make_axis(values: list[float]) -> Axis:
        meaning = "baseline over backend (1× is no gain)" if unit == "times" else plain(rulings[0].label)
        axis = log_axis([*values, *(at for at, _ in lines)], meaning if unit != "ms" else "")
        return axis | {"ticktext": [show_exactly(tick, unit) for tick in axis["tickvals"]]}

    chart = dot_chart(labels, {"ours": dots}, make_axis, lambda value: show(value, unit))
    layout = chart["layout"]
    layout["title"] = {"text": title, "font": {"color": INK, "size": 12}}
    layout["margin"]["t"], layout["height"] = 32, layout["height"] + TITLES_HEIGHT
    layout["shapes"] = [
        {"type": "line", "x0": at, "x1": at, "yref": "paper", "y0": 0, "y1": 1}
        | {"line": {"color": INK, "width": 1, "dash": dash}}
        for at, dash in lines
    ]
    return chart


def _rows(ruling: Ruling) -> Iterator[tuple[ChartLabel, Dot]]:
    rows = [
        (each, ruling.label if ruling.unit == "ms" else each.case, each.amount) for each in ruling.readings
    ]
    if ruling.unit == "times":
        rows = [(ruling.subject, f"against {ruling.against}", ruling.ours)]
    for reading, detail, amount in rows:
        if amount.value:
            about = ", ".join(filter(None, [reading.family, detail]))
            dot = Dot(amount.value, amount.low, amount.high)
            yield ChartLabel(reading.backend, look_of(reading.backend), about), dot
